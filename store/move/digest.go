package move

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// digest is the sum of the SHA-256 hashes of some rows. A sum does not depend on their
// order, which differs among databases, and can be saved and continued.
type digest [sha256.Size / 8]uint64

func (d *digest) add(table string, page sqlstore.Rows) {
	var encoded []byte
	for i := range page.Len() {
		encoded = appendSized(encoded[:0], table)
		for _, value := range page.At(i) {
			switch value := value.(type) {
			case int64:
				encoded = binary.AppendVarint(encoded, value)
			case string:
				encoded = appendSized(encoded, value)
			case []byte:
				encoded = appendSized(encoded, value)
			}
		}
		hash := sha256.Sum256(encoded)
		for j := range d {
			d[j] += binary.BigEndian.Uint64(hash[8*j:])
		}
	}
}

func appendSized[T string | []byte](to []byte, value T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(value))), value...)
}
