package delivery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/outhook/outhook/delivery/internal/importfile"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/delivery/internal/svixapi"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const (
	// maxImportRows bounds the memory that finds an endpoint which a file lists twice.
	maxImportRows = 1_000_000
	// importBatch is how many rows are written at once, so that a store can share their commits.
	importBatch = 32
)

// ErrRowsRefused reports that an import read its whole file, and took all but the bad rows.
var ErrRowsRefused = errors.New("some rows were refused")

// ImportRequest says what to import. Only File is required.
type ImportRequest struct {
	// File is JSON Lines, or CSV with a header, of up to a million endpoints.
	// docs/migrating.md lists its fields.
	File io.Reader
	// Tenant, if it is set, is for the rows that name none. Rows of any other are refused.
	Tenant *string
	// Contract is for the rows that name none.
	Contract string
	// Ignore names fields to pass over. Any other that is unknown is refused, since it may
	// be a misspelling that would send an endpoint more than it asked for.
	Ignore []string
	// GenerateSecrets gives a new endpoint that has no secret a new one, which its receiver
	// does not know. Without it, such a row is refused, unless its contract needs no secret.
	GenerateSecrets bool
	// DryRun reports what would happen, and changes nothing.
	DryRun bool
	// Actor is named in the audit trail, as by [Tenant.As].
	Actor string
	// OnRow, if set, is given each row in the file's order, and the totals so far.
	OnRow func(ImportedRow, ImportResult)
}

// ImportOutcome is what became of one row.
type ImportOutcome string

// The outcomes of a row.
const (
	ImportCreated   ImportOutcome = "created"
	ImportUpdated   ImportOutcome = "updated"
	ImportUnchanged ImportOutcome = "unchanged"
	// ImportSkipped is for an endpoint that has been deleted here, and stays so.
	ImportSkipped ImportOutcome = "skipped"
	ImportRefused ImportOutcome = "refused"
)

// ImportedRow reports on one row of an import.
type ImportedRow struct {
	// Line is where the row starts, counting from 1.
	Line               int
	Tenant, EndpointID string
	Outcome            ImportOutcome
	// Changed has the Go names of the fields that were updated.
	Changed []string
	// SecretGenerated reports a new endpoint whose owner must be told its secret.
	SecretGenerated bool
	// Err says why the row was refused.
	Err error
}

// ImportResult counts rows by their outcome.
type ImportResult struct {
	Created, Updated, Unchanged, Skipped, Refused int
}

// ImportEndpoints creates a file's endpoints, and updates those that differ from it, so it
// is safe to repeat, to interrupt, and to use as the last sync before a switch. Each change
// is one write, with its record in the audit trail.
//
// A field that a row lacks stays as it is, and so does an endpoint that the file lacks. An
// endpoint that was deleted here is not brought back for as long as the audit trail is kept,
// and one that was disabled here is not enabled. A rate is the customer's own, under their
// plan. An imported URL needs no verification, since it is in use already.
//
// A bad row stops no other: the error is then [ErrRowsRefused], and names the first. After any
// other error, the result counts what was done.
func (d *Dispatcher) ImportEndpoints(ctx context.Context, r ImportRequest) (ImportResult, error) {
	if r.File == nil {
		return ImportResult{}, invalid("File", "is nil")
	}
	r.Contract = strings.TrimSpace(r.Contract)
	_, errContract := d.contracts.choose(r.Contract)
	if err := cmp.Or(errContract, d.Tenant("").As(r.Actor).err); err != nil {
		return ImportResult{}, err
	}
	im := &importer{d: d, ImportRequest: r, lines: map[[16]byte]int{}}
	err := im.run(ctx)
	if err == nil && im.firstRefused.Err != nil {
		err = fmt.Errorf("%w: %d in all, of which the first is line %d: %w", ErrRowsRefused, im.result.Refused, im.firstRefused.Line, im.firstRefused.Err)
	}
	return im.result, err
}

// importer is one call of ImportEndpoints.
type importer struct {
	ImportRequest
	d *Dispatcher
	// lines says where each endpoint was listed, by a digest of its tenant and id.
	lines        map[[16]byte]int
	result       ImportResult
	firstRefused ImportedRow
}

func (im *importer) run(ctx context.Context) error {
	var batch []importfile.Row
	for row, err := range importfile.Read(im.File, im.Ignore) {
		if err == nil && len(im.lines) == maxImportRows {
			err = fmt.Errorf("line %d: the limit is %d endpoints; split the file", row.Line, maxImportRows)
		}
		if err != nil {
			return cmp.Or(im.write(ctx, batch), err)
		}
		if row.Err == nil {
			row.Err = im.identify(&row)
		}
		if batch = append(batch, row); len(batch) < importBatch {
			continue
		}
		if err := im.write(ctx, batch); err != nil {
			return err
		}
		batch = batch[:0]
	}
	return im.write(ctx, batch)
}

// identify settles which endpoint a row is, and refuses it if an earlier row was that one.
func (im *importer) identify(row *importfile.Row) error {
	switch {
	case im.Tenant == nil && row.Tenant == "":
		return invalid("Tenant", "the row names none; add the field tenant, or give one for the whole file")
	case im.Tenant != nil && row.Tenant != "" && row.Tenant != *im.Tenant:
		return invalid("Tenant", "is not the one that was given for the whole file")
	case row.ID == "":
		return invalid("ID", "the row has none, so a second import could not find the endpoint again")
	case im.Tenant != nil:
		row.Tenant = *im.Tenant
	}
	if err := cmp.Or(im.d.Tenant(row.Tenant).err, checkID("ID", row.ID)); err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(row.Tenant + "\x00" + row.ID))
	if line, listed := im.lines[[16]byte(sum[:])]; listed {
		return invalid("ID", fmt.Sprintf("this endpoint is on line %d too", line))
	}
	im.lines[[16]byte(sum[:])] = row.Line
	return nil
}

// write imports a batch and reports on it. It returns the first error that is not a row's own.
func (im *importer) write(ctx context.Context, batch []importfile.Row) (failure error) {
	reports, failures := make([]ImportedRow, len(batch)), make([]error, len(batch))
	var writers sync.WaitGroup
	for i := range batch {
		writers.Go(func() { reports[i], failures[i] = im.importRow(ctx, &batch[i]) })
	}
	writers.Wait()
	for i, report := range reports {
		if failures[i] != nil {
			failure = cmp.Or(failure, fmt.Errorf("line %d: %w", batch[i].Line, failures[i]))
			continue
		}
		im.count(report)
		if im.OnRow != nil {
			im.OnRow(report, im.result)
		}
	}
	return cmp.Or(failure, ctx.Err())
}

func (im *importer) count(row ImportedRow) {
	switch row.Outcome {
	case ImportCreated:
		im.result.Created++
	case ImportUpdated:
		im.result.Updated++
	case ImportUnchanged:
		im.result.Unchanged++
	case ImportSkipped:
		im.result.Skipped++
	case ImportRefused:
		im.result.Refused++
		if im.firstRefused.Err == nil {
			im.firstRefused = row
		}
	}
}

func (im *importer) importRow(ctx context.Context, row *importfile.Row) (report ImportedRow, err error) {
	if row.Err == nil {
		row.Contract = cmp.Or(row.Contract, im.Contract)
		report, err = im.sync(ctx, im.d.Tenant(row.Tenant).As(im.Actor), row)
	}
	if refusal, ok := errors.AsType[*InputError](err); ok {
		row.Err, err = refusal, nil
	}
	if row.Err != nil {
		report = ImportedRow{Outcome: ImportRefused, Err: row.Err}
	}
	report.Line, report.Tenant, report.EndpointID = row.Line, row.Tenant, row.ID
	return report, err
}

// sync goes round again only if another writer has created or deleted the endpoint meanwhile.
func (im *importer) sync(ctx context.Context, t *Tenant, row *importfile.Row) (ImportedRow, error) {
	for {
		var report ImportedRow
		stored, err := t.storedEndpoint(ctx, row.ID)
		switch {
		case err == nil:
			report, err = im.update(ctx, t, row, stored)
		case errors.Is(err, ErrNotFound):
			report, err = im.create(ctx, t, row)
		}
		if !errors.Is(err, ErrExists) && !errors.Is(err, ErrNotFound) {
			return report, err
		}
	}
}

// These end a creation without a write.
var (
	errDeletedHere = errors.New("deleted here")
	errDryRun      = errors.New("dry run")
)

func (im *importer) create(ctx context.Context, t *Tenant, row *importfile.Row) (ImportedRow, error) {
	// The trail remembers a deleted endpoint for longer than the store keeps its row.
	past, err := t.d.store.Trail(ctx, store.TrailQuery{Tenant: t.id, EndpointID: row.ID, Limit: 1})
	if err == nil && !im.DryRun {
		err = t.d.endpoints.PrepareToSeal(ctx)
	}
	if err != nil {
		return ImportedRow{}, err
	}
	edit, errRow := im.draft(ctx, t, row)
	err = t.d.store.PutEndpoint(ctx, store.PutEndpointRequest{Key: t.key(row.ID), Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		switch {
		case slot.Existing != nil && slot.Existing.DeletedAt.IsZero():
			return store.Endpoint{}, nil, ErrExists
		case slot.Existing != nil || len(past) > 0:
			return store.Endpoint{}, nil, errDeletedHere
		case errRow != nil || im.DryRun:
			return store.Endpoint{}, nil, cmp.Or(errRow, errDryRun)
		}
		return t.fill(slot, edit, EndpointSpec{ID: row.ID})
	}})
	switch {
	case errors.Is(err, errDeletedHere):
		return ImportedRow{Outcome: ImportSkipped}, nil
	case err != nil && !errors.Is(err, errDryRun):
		return ImportedRow{}, err
	}
	return ImportedRow{Outcome: ImportCreated, SecretGenerated: row.Secret == "" && edit.Record.Credentials.Secret != ""}, nil
}

// draft returns the new endpoint that a row describes.
func (im *importer) draft(ctx context.Context, t *Tenant, row *importfile.Row) (record.Edit, error) {
	spec := EndpointSpec{URL: row.URL, Pull: row.Pull != nil && *row.Pull, Contract: row.Contract, Secret: signing.Secret(row.Secret)}
	edit, err := t.draft(ctx, row.ID, spec)
	if err != nil {
		return edit, err
	}
	if row.Secret == "" && edit.Record.Credentials.Secret != "" && !im.GenerateSecrets {
		return edit, invalid("Secret", "the row has none, and its receiver would not know a new one; add it, or ask for secrets to be generated")
	}
	edit.Record.Setup.Unverified = false
	err = t.applyRow(&edit, row)
	return edit, err
}

// update tries the row on a copy first, so that one which changes nothing takes no lock.
func (im *importer) update(ctx context.Context, t *Tenant, row *importfile.Row, stored *store.Endpoint) (ImportedRow, error) {
	trial := record.Edit{Endpoint: *stored, Record: *t.d.endpoints.Decode(stored)}
	if errors.Is(trial.Record.Err, ErrKeyMissing) {
		return ImportedRow{}, trial.Record.Err
	}
	before := fieldsOf(&trial)
	if err := t.applyRow(&trial, row); err != nil {
		return ImportedRow{}, err
	}
	changed := itemsOf(changedFields(before, fieldsOf(&trial)), func(f *record.FieldChange) string { return f.Name })
	if len(changed) == 0 {
		return ImportedRow{Outcome: ImportUnchanged}, nil
	}
	var err error
	if !im.DryRun {
		_, err = t.edit(ctx, row.ID, endpointEdit{kind: ChangeUpdated, seals: true, apply: func(e *record.Edit) error { return t.applyRow(e, row) }})
	}
	return ImportedRow{Outcome: ImportUpdated, Changed: changed}, err
}

// applyRow gives an endpoint the fields that a row has.
func (t *Tenant) applyRow(e *record.Edit, row *importfile.Row) error {
	setup := &e.Record.Setup
	if row.Pull != nil && *row.Pull != setup.Pull {
		return invalid("Pull", "cannot be changed")
	}
	wasUnverified := setup.Unverified
	if err := t.apply(e, updateOfRow(&e.Record, row)); err != nil {
		return err
	}
	setup.Unverified = setup.Unverified && wasUnverified
	if row.Disabled != nil {
		applyImportedSwitch(e, *row.Disabled)
	}
	if row.RateLimit == nil {
		return nil
	}
	return e.Versioned(func() error {
		// A rate that the application has set remains the ceiling.
		setup.RateLimit = *row.RateLimit
		if setup.AppRateLimit > 0 {
			setup.RateLimit = min(cmp.Or(setup.RateLimit, setup.AppRateLimit), setup.AppRateLimit)
		}
		return checkPace(0, *row.RateLimit)
	})
}

func updateOfRow(e *record.Endpoint, row *importfile.Row) EndpointUpdate {
	u := EndpointUpdate{EventTypes: row.EventTypes, Headers: row.Headers, Description: row.Description}
	if row.URL != "" && row.URL != e.Credentials.URL {
		u.URL = &row.URL
	}
	if row.Contract != "" && row.Contract != e.Setup.Contract {
		u.Contract = &row.Contract
	}
	rotatedOut := slices.ContainsFunc(e.Credentials.Retiring, func(old record.Retiring) bool { return old.Secret == row.Secret })
	if row.Secret != "" && !e.HasSecret(row.Secret) && !rotatedOut {
		u.Secret = new(signing.Secret(row.Secret))
	}
	if row.Channels != nil {
		filter := map[string][]string{}
		maps.Copy(filter, e.Setup.Filter)
		filter[svixapi.ChannelLabel] = *row.Channels
		maps.DeleteFunc(filter, func(_ string, values []string) bool { return len(values) == 0 })
		u.Filter = &filter
	}
	metadata := map[string]string{}
	maps.Copy(metadata, *cmp.Or(row.Metadata, &e.Setup.Metadata))
	if row.UID != "" {
		metadata["uid"] = row.UID
	}
	u.Metadata = &metadata
	return u
}

var offWhenImported = record.Switch{Reason: "turned off before it was imported", Cause: CauseOwner}

// applyImportedSwitch disables an endpoint, or undoes that if it was an import's doing.
func applyImportedSwitch(e *record.Edit, disabled bool) {
	from, to := offWhenImported, record.Switch{}
	if disabled {
		from, to = to, from
	}
	switch setup := &e.Record.Setup; {
	case e.Switch() == from:
		e.SetSwitch(to)
	case e.DisabledCause == CauseBlocked && setup.Beneath == from:
		setup.Beneath = to
	}
}
