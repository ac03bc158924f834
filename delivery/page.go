package delivery

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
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

// maxCursorBytes is more than the longest cursor, which acknowledges a full page of a pull.
const maxCursorBytes = 32 << 10

// seal returns body as a cursor's text, and open reverses that.
func (l listing) seal(body []byte) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(body, l.checksum(body)))
}

func (l listing) open(text string) (body []byte, ok bool) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(text[:min(len(text), maxCursorBytes)])
	end := len(raw) - crc32.Size
	if err != nil || end < 0 || l.checksum(raw[:end]) != binary.BigEndian.Uint32(raw[end:]) {
		return nil, false
	}
	return raw[:end], true
}

// cursor encodes a position as two texts without NUL.
func (l listing) cursor(a, b string) string { return l.seal([]byte(a + "\x00" + b)) }

// position decodes a cursor. A blank one is the start: two empty texts.
func (l listing) position(cursor string) (a, b string, err error) {
	if cursor = strings.TrimSpace(cursor); cursor == "" {
		return "", "", nil
	}
	body, _ := l.open(cursor)
	a, b, ok := strings.Cut(string(body), "\x00")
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

// PageQuery selects a page of a listing that has no filters.
type PageQuery struct {
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// listBySeq pages through records that a store orders by Seq.
func listBySeq[R, T any](l listing, q PageQuery, item func(*R) T, seq func(*R) int64, load func(after int64, limit int) ([]R, error)) (Page[T], error) {
	limit, errLimit := cleanLimit(q.Limit)
	after, _, errCursor := l.numberPosition(q.After)
	if err := cmp.Or(errLimit, errCursor); err != nil {
		return Page[T]{}, err
	}
	records, err := load(after, limit+1)
	if err != nil {
		return Page[T]{}, err
	}
	return pageOf(records, limit, q.After, item, func(r *R) string { return l.numberCursor(seq(r), 0) }), nil
}

func ordered(kind string, oldestFirst bool) string {
	if oldestFirst {
		return kind + " oldest first"
	}
	return kind
}

// scanBudget is how many records one page of a filtered listing reads at most.
const scanBudget = 10_000

// filteredListing makes a listing of T from the matching records in a store's listing of R.
type filteredListing[R, T any] struct {
	// load returns the records that follow last, which is nil at first.
	load    func(last *R, limit int) ([]R, error)
	matches func(*R) (bool, error)
	item    func(*R) T
	cursor  func(*R) string
}

// page reads until it has limit items and sees another, or has spent its budget.
func (s filteredListing[R, T]) page(after string, limit int) (Page[T], error) {
	page := Page[T]{Next: strings.TrimSpace(after), More: true}
	var last *R
	// The first read is enough if everything matches.
	for size, budget := limit+1, scanBudget; budget > 0 && page.More; size = min(bulkSize, budget) {
		records, err := s.load(last, size)
		if err != nil {
			return Page[T]{}, err
		}
		budget, page.More = budget-len(records), len(records) == size
		for i := range records {
			switch ok, err := s.matches(&records[i]); {
			case err != nil:
				return Page[T]{}, err
			case ok && len(page.Items) == limit:
				return Page[T]{Items: page.Items, Next: s.cursor(last), More: true}, nil
			case ok:
				page.Items = append(page.Items, s.item(&records[i]))
			}
			last = &records[i]
		}
	}
	if last != nil {
		page.Next = s.cursor(last)
	}
	return page, nil
}

func cleanLimit(limit int) (int, error) {
	if limit >= 0 && limit <= maxPage {
		return cmp.Or(limit, defaultPage), nil
	}
	reason := fmt.Sprintf("is %d; it must be between 1 and %d", limit, maxPage)
	if limit < 0 {
		return 0, refuse("Limit", inputcode.Negative, reason)
	}
	return 0, overLimit("Limit", inputcode.AboveLimit, maxPage, reason)
}
