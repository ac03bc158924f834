package delivery

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery/internal/inputcode"
)

// Page is one page of a listing.
type Page[T any] struct {
	Items []T
	// Next is the After for the following page. It is set on the last page
	// too. In a list that runs oldest first, it then finds what is added later.
	// In one that runs newest first, read the first page again to see that.
	Next string
	// More reports that the following page may have items already.
	More bool
}

// listing names what a cursor is for. A checksum over it makes a mangled
// cursor, or one from another tenant or listing, an error instead of a silently
// wrong page. It is no secret: queries are confined to their tenant anyway.
//
// Users store feed cursors, so this format is stored data.
type listing string

func listingOf(kind string, t *Tenant) listing {
	if t == nil {
		return listing(kind)
	}
	return listing(kind + "\x00" + t.id)
}

var errBadCursor = refuse("After", inputcode.BadCursor, "is not a cursor from this listing; pass the Next of an earlier page, or nothing")

func (l listing) checksum(body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(l)), crc32.IEEETable, body)
}

// cursor encodes a position as two texts without NUL.
func (l listing) cursor(a, b string) string {
	body := []byte(a + "\x00" + b)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, l.checksum(body)))
}

// position decodes a cursor. A blank one is the start: two empty texts.
func (l listing) position(cursor string) (a, b string, err error) {
	if cursor = strings.TrimSpace(cursor); cursor == "" {
		return "", "", nil
	}
	raw, err := base64.RawURLEncoding.Strict().DecodeString(cursor)
	end := len(raw) - crc32.Size
	if err != nil || end < 0 || l.checksum(raw[:end]) != binary.BigEndian.Uint32(raw[end:]) {
		return "", "", errBadCursor
	}
	a, b, ok := strings.Cut(string(raw[:end]), "\x00")
	if !ok || checkText("", a, maxNameBytes) != nil || checkText("", b, maxNameBytes) != nil {
		return "", "", errBadCursor
	}
	return a, b, nil
}

func (l listing) numberCursor(a, b int64) string {
	return l.cursor(strconv.FormatInt(a, 36), strconv.FormatInt(b, 36))
}

func (l listing) numberPosition(cursor string) (a, b int64, err error) {
	if strings.TrimSpace(cursor) == "" {
		return 0, 0, nil
	}
	textA, textB, err := l.position(cursor)
	a, errA := strconv.ParseInt(textA, 36, 64)
	b, errB := strconv.ParseInt(textB, 36, 64)
	if err != nil || errA != nil || errB != nil || a < 0 || b < 0 {
		return 0, 0, errBadCursor
	}
	return a, b, nil
}

// pageOf makes a page of up to limit items from up to limit+1 records.
func pageOf[R, T any](records []R, limit int, after string, item func(*R) T, cursor func(*R) string) Page[T] {
	page := Page[T]{Next: strings.TrimSpace(after), More: len(records) > limit}
	records = records[:min(limit, len(records))]
	page.Items = itemsOf(records, item)
	if len(records) > 0 {
		page.Next = cursor(&records[len(records)-1])
	}
	return page
}

func itemsOf[R, T any](records []R, item func(*R) T) []T {
	items := make([]T, len(records))
	for i := range records {
		items[i] = item(&records[i])
	}
	return items
}
