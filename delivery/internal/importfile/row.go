package importfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/outhook/outhook/delivery/internal/match"
)

// Row is one endpoint. A text is empty, and a pointer nil, if the row does not have that
// field. One that is there but blank has a pointer to its zero value, except for a switch.
type Row struct {
	Line int
	// Err says why the row cannot be used. It quotes no value, which may be a secret.
	Err error

	// UID is a second name of the endpoint. It is also the ID of one that has no other.
	Tenant, ID, UID       string
	URL, Secret, Contract string
	Description           *string
	EventTypes, Channels  *[]string
	Headers, Metadata     *map[string]string
	RateLimit             *float64
	Disabled, Pull        *bool
}

// draft is a row with the fields that are settled only once all have been read.
type draft struct {
	Row
	appID, appUID string
	active        *bool
	// sensitive names the headers whose values Svix does not export.
	sensitive *[]string
}

// A field is something that a row can say, under any of several names.
type field struct {
	names string
	read  func(*draft, value) error
}

func readInto[T any](target func(*draft) *T, parse func(value) (T, error)) func(*draft, value) error {
	return func(d *draft, v value) (err error) {
		*target(d), err = parse(v)
		return err
	}
}

var fields = []*field{
	{"tenant tenant_id app_uid application_uid", readInto(func(d *draft) *string { return &d.appUID }, value.identifier)},
	{"app app_id application application_id", readInto(func(d *draft) *string { return &d.appID }, value.identifier)},
	{"id endpoint_id webhook_id", readInto(func(d *draft) *string { return &d.ID }, value.identifier)},
	{"uid endpoint_uid", readInto(func(d *draft) *string { return &d.UID }, value.identifier)},
	{"url endpoint_url webhook_url", readInto(func(d *draft) *string { return &d.URL }, value.word)},
	{"secret key signing_secret", readInto(func(d *draft) *string { return &d.Secret }, value.word)},
	{"contract", readInto(func(d *draft) *string { return &d.Contract }, value.word)},
	{"description", readInto(func(d *draft) **string { return &d.Description }, value.prose)},
	{"event_types filter_types events", readInto(func(d *draft) **[]string { return &d.EventTypes }, value.list)},
	{"channels", readInto(func(d *draft) **[]string { return &d.Channels }, value.list)},
	{"headers", readInto(func(d *draft) **map[string]string { return &d.Headers }, value.object)},
	{"sensitive", readInto(func(d *draft) **[]string { return &d.sensitive }, value.list)},
	{"metadata", readInto(func(d *draft) **map[string]string { return &d.Metadata }, value.object)},
	{"rate_limit throttle_rate", readInto(func(d *draft) **float64 { return &d.RateLimit }, value.number)},
	{"disabled", readInto(func(d *draft) **bool { return &d.Disabled }, value.boolean)},
	{"active enabled status", readInto(func(d *draft) **bool { return &d.active }, value.state)},
	{"pull", readInto(func(d *draft) **bool { return &d.Pull }, value.boolean)},
	ignored,
}

var ignored = &field{names: "created_at updated_at version note notes remarks comment comments"}

// A vocabulary has the fields by the plain form of each name.
type vocabulary map[string]*field

func newVocabulary(ignore []string) vocabulary {
	v := vocabulary{}
	for _, f := range fields {
		for name := range strings.FieldsSeq(f.names) {
			v[plain(name)] = f
		}
	}
	for _, name := range ignore {
		v[plain(name)] = ignored
	}
	delete(v, "")
	return v
}

// plain makes filterTypes, filter_types and "Filter Types" the same.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func (v vocabulary) find(name string) (*field, error) {
	if f := v[plain(name)]; f != nil {
		return f, nil
	}
	var known match.Names
	for _, f := range fields {
		for name := range strings.FieldsSeq(f.names) {
			known.Add(name)
		}
	}
	name = fmt.Sprintf("%.64s", name)
	return nil, fmt.Errorf("%q is not a field, and the nearest is %q; rename it, or have it ignored", name, known.Nearest(strings.ToLower(name)))
}

// A cell is one field of a row, with the name that the file gives it.
type cell struct {
	name  string
	field *field
	value value
}

// rowOf reads a row's cells, or refuses it with the error from splitting it into cells.
func rowOf(line int, cells []cell, errSplit error) Row {
	d := draft{Row: Row{Line: line}}
	errRead := d.read(cells)
	d.Tenant, d.ID = cmp.Or(d.appUID, d.appID), cmp.Or(d.ID, d.UID)
	d.Err = cmp.Or(errSplit, errRead, d.settleSwitch(), d.checkHeaders())
	return d.Row
}

// read reads every cell, so that a bad row still says which endpoint it is. A field may be
// there twice if the two agree, as Svix's rateLimit and throttleRate do, or if one is blank.
func (d *draft) read(cells []cell) (first error) {
	filled := map[*field]cell{}
	for _, c := range cells {
		earlier, repeated := filled[c.field]
		switch blank := c.value.isBlank(); {
		case c.field == ignored, repeated && blank:
			continue
		case repeated && earlier.value.trimmed() != c.value.trimmed():
			first = cmp.Or(first, fmt.Errorf("%.64q and %.64q are the same field, and differ", earlier.name, c.name))
		case !blank:
			filled[c.field] = c
		}
		if err := c.field.read(d, c.value); err != nil {
			first = cmp.Or(first, fmt.Errorf("%.64s: %w", strings.TrimSpace(c.name), err))
		}
	}
	return first
}

func (d *draft) settleSwitch() error {
	switch {
	case d.active == nil:
	case d.Disabled != nil && *d.Disabled == *d.active:
		return errors.New("the row says both that the endpoint is disabled and that it is not")
	default:
		d.Disabled = new(!*d.active)
	}
	return nil
}

func (d *draft) checkHeaders() error {
	if d.sensitive == nil {
		return nil
	}
	given := slices.Collect(maps.Keys(*cmp.Or(d.Headers, new(map[string]string))))
	for _, name := range *d.sensitive {
		if !slices.ContainsFunc(given, func(g string) bool { return strings.EqualFold(g, name) }) {
			return fmt.Errorf("the value of the header %.64q was not exported; add it to headers", name)
		}
	}
	return nil
}
