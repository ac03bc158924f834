package ui

import (
	"strings"

	"github.com/outhook/outhook/delivery"
)

const (
	// PageSize is how many rows a page of a list has.
	PageSize = 25
	// maxTrail bounds the cursors that a link carries, and so how many pages
	// back "previous" leads before it skips to the first.
	maxTrail      = 40
	maxTrailBytes = 2 << 10
)

// Pager has the links around one page of a list, for the part "pager". Each is
// empty if there is no such page.
type Pager struct {
	First, Previous, Next string
	// Newest says that the list starts with its newest item.
	Newest bool
}

// After returns the cursor of the page that was asked for.
func (v *Visit) After() string { return v.Param("after") }

// PagerOf returns the links around a page that was listed after [Visit.After].
// Cursors lead only forward, so each link carries those of the earlier pages.
func PagerOf[T any](v *Visit, page delivery.Page[T], newestFirst bool) Pager {
	first, trail := v.Here("after", "trail"), strings.Fields(v.Param("trail"))
	p := Pager{Newest: newestFirst}
	if v.After() != "" {
		p.Previous = first
		if last := len(trail) - 1; last >= 0 {
			p.First, p.Previous = first, with(first, "after", trail[last], "trail", strings.Join(trail[:last], " "))
		}
		trail = append(trail, v.After())
	}
	for len(trail) > maxTrail || len(strings.Join(trail, " ")) > maxTrailBytes {
		trail = trail[1:]
	}
	if page.More {
		p.Next = with(first, "after", page.Next, "trail", strings.Join(trail, " "))
	}
	return p
}

// Back returns the [Link] that the parameter "from" has, which is where the
// visitor came from, or else fallback. It can only lead within the site.
func (v *Visit) Back(fallback string) string {
	if from := v.Param("from"); strings.HasPrefix(from, "?page=") {
		return from
	}
	return fallback
}
