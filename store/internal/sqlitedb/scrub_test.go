package sqlitedb

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever a page's header says, scrubbing spares the header, the cell pointers and the cells.
func FuzzUnusedSpace(f *testing.F) {
	f.Add([]byte{13, 0, 0, 0, 2, 1, 0, 0}, uint8(0))
	f.Add([]byte{5, 0, 0, 0, 0, 0, 0, 0}, uint8(7))
	f.Add([]byte{2, 0, 0, 255, 255, 0, 1, 0}, uint8(3))
	f.Fuzz(func(t *testing.T, header []byte, size uint8) {
		page := bytes.Repeat([]byte{0xff}, 512<<(size%8))
		copy(page[:12], header)
		clean := bytes.Clone(page)
		clear(unusedSpace(clean))

		pointers := min(len(page), 8+2*int(binary.BigEndian.Uint16(page[3:])))
		require.Equal(t, page[:pointers], clean[:pointers])
		if cells := int(binary.BigEndian.Uint16(page[5:])); cells > 0 && cells < len(page) {
			require.Equal(t, page[cells:], clean[cells:])
		}
	})
}
