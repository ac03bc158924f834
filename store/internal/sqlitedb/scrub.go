package sqlitedb

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// SQLite overwrites a row that is deleted. But when it compacts a page, it can
// leave old copies of rows in the page's unused space, and those outlive the rows.
// Scrubbing overwrites that space.

// scrubbedPagesSQL reads the b-tree pages that can hold payloads, labels and
// responses. It needs two virtual tables that only some drivers have.
const scrubbedPagesSQL = `SELECT p.pgno, p.data FROM sqlite_master m CROSS JOIN dbstat s ON s.name = m.name CROSS JOIN sqlite_dbpage p ON p.pgno = s.pageno
	WHERE m.tbl_name IN ('outhook_event', 'outhook_label', 'outhook_outcome', 'outhook_attempt') AND m.rootpage > 0 AND s.pagetype <> 'overflow'`

// pagesAtOnce is how many pages are scrubbed in one commit.
const pagesAtOnce = 256

type filePage struct {
	number int64
	data   []byte
}

// scrub searches without the write lock, and takes it only to rewrite the pages
// that it has found.
func (db *Database) scrub() error {
	ctx := context.Background()
	err := db.read(ctx, db.listings, func(s *session) error {
		var found []filePage
		s.each(scrubbedPagesSQL, nil, func(r sqlstore.Row) {
			p := filePage{r.Int(), r.Bytes()}
			if slices.ContainsFunc(unusedSpace(p.data), func(b byte) bool { return b != 0 }) {
				found = append(found, p)
			}
			if len(found) < pagesAtOnce {
				return
			}
			if err := db.scrubPages(ctx, found); err != nil {
				r.Fail(err)
			}
			found = nil
		})
		if err := s.Flush(); err != nil {
			return err
		}
		return db.scrubPages(ctx, found)
	})
	if err != nil {
		return fmt.Errorf("sqlite: overwriting what is left of erased events: %w", err)
	}
	return nil
}

// scrubPages leaves alone a page that another process has changed since it was
// read, because it may no longer be a b-tree page.
func (db *Database) scrubPages(ctx context.Context, pages []filePage) error {
	ctx, cancel := context.WithTimeout(ctx, txLockWait)
	defer cancel()
	return db.write(ctx, func(w *session) error {
		for _, p := range pages {
			clean := bytes.Clone(p.data)
			clear(unusedSpace(clean))
			w.exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ? AND data = ?`, clean, p.number, p.data)
		}
		return nil
	})
}

// unusedSpace returns the part of a b-tree page between its cell pointers and
// its cells. See "B-tree Pages" in SQLite's file format.
func unusedSpace(page []byte) []byte {
	const leafFlag = 8
	header := 12
	if page[0]&leafFlag != 0 {
		header = 8
	}
	start := header + 2*int(binary.BigEndian.Uint16(page[3:]))
	end := int(binary.BigEndian.Uint16(page[5:]))
	if end == 0 {
		end = 1 << 16
	}
	if start > end || end > len(page) {
		return nil
	}
	return page[start:end]
}
