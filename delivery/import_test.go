package delivery_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

const exportedSecret = "whsec_aW1wb3J0ZWQtc2lnbmluZy1rZXk="

// exported is a row for an endpoint of acme's, with more members.
func exported(id, more string) string {
	return fmt.Sprintf(`{"appUid":"acme","id":%q,"url":"https://acme.example/hooks","key":%q%s}`+"\n", id, exportedSecret, more)
}

// importing returns the reports on a file's rows.
func (r *rig) importing(req delivery.ImportRequest, file string) (rows []delivery.ImportedRow) {
	r.t.Helper()
	req.File, req.OnRow = strings.NewReader(file), func(row delivery.ImportedRow, _ delivery.ImportResult) { rows = append(rows, row) }
	result, err := r.ImportEndpoints(r.ctx, req)
	if result.Refused > 0 {
		require.ErrorIs(r.t, err, delivery.ErrRowsRefused)
	} else {
		require.NoError(r.t, err)
	}
	return rows
}

// importMain imports the endpoint "main".
func (r *rig) importMain(more string) delivery.ImportedRow {
	r.t.Helper()
	return r.importing(delivery.ImportRequest{Actor: "ana"}, exported("main", more))[0]
}

func TestAnImportCreatesThenUpdatesOnlyWhatChanged(t *testing.T) {
	stopped(t, delivery.Config{EncryptionKeys: []signing.Secret{signing.NewSecret()}}, func(t *testing.T, r *rig) {
		const all = `,"uid":"shop","filterTypes":["a.b"],"channels":["eu"],"headers":{"X-KEY":"k"},"metadata":{"a":"b"},"description":"One\r\ntwo","throttleRate":5,"disabled":true`
		assert.Equal(t, delivery.ImportCreated, r.importing(delivery.ImportRequest{DryRun: true}, exported("main", all))[0].Outcome)
		assert.Empty(t, must(r.Tenants(r.ctx, delivery.TenantQuery{})).Items)

		assert.Equal(t, delivery.ImportCreated, r.importMain(all).Outcome)
		e := r.endpoint()
		assert.Equal(t,
			[]any{exportedSecret, []string{"a.b"}, map[string][]string{"channel": {"eu"}}, map[string]string{"X-Key": "k"}, map[string]string{"a": "b", "uid": "shop"}, "One\ntwo", 5.0, false},
			[]any{e.Secret.Reveal(), e.EventTypes, e.Filter, e.Headers, e.Metadata, e.Description, e.RateLimit, e.Active})
		assert.Equal(t, delivery.ImportUnchanged, r.importMain(all).Outcome)
		assert.Equal(t, delivery.ImportUnchanged, r.importMain("").Outcome, "what a row lacks stays")

		const cleared = `,"filterTypes":null,"channels":[],"throttleRate":null`
		dry := r.importing(delivery.ImportRequest{DryRun: true}, exported("main", cleared))[0]
		assert.Equal(t, []string{"EventTypes", "Filter", "RateLimit"}, dry.Changed)
		assert.Equal(t, e, r.endpoint())
		assert.Equal(t, dry, r.importMain(cleared))
		assert.Empty(t, r.endpoint().EventTypes)

		var trail []string
		for _, c := range must(r.acme.Changes(r.ctx, delivery.ChangeQuery{})).Items {
			trail = append(trail, c.Actor+" "+string(c.Kind))
		}
		assert.Equal(t, []string{"ana updated", "ana created"}, trail)
	})
}

func TestAnImportUndoesNothingThatWasDoneHere(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.importMain(`,"disabled":true`)
		r.importMain(`,"disabled":false`)
		assert.True(t, r.endpoint().Active, "it was the import that disabled it")

		require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", "abuse"))
		r.importMain(`,"disabled":true`)
		require.NoError(t, r.acme.UnblockEndpoint(r.ctx, "main"))
		assert.False(t, r.endpoint().Active)

		require.NoError(t, r.acme.EnableEndpoint(r.ctx, "main"))
		require.NoError(t, r.acme.DisableEndpoint(r.ctx, "main"))
		must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"}))
		assert.Equal(t, delivery.ImportUnchanged, r.importMain(`,"disabled":false`).Outcome)

		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		assert.Equal(t, delivery.ImportSkipped, r.importMain("").Outcome)
		require.NoError(t, r.stop())
		pass(40 * day)
		must(r.RunOnce(r.ctx))
		assert.Equal(t, delivery.ImportSkipped, r.importMain("").Outcome, "after retention")
	})
}

func TestAnImportInventsNoSecretUnasked(t *testing.T) {
	cfg := delivery.Config{Contracts: map[string]delivery.Contract{"unsigned": {SecretOptional: true}}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		const file = "id,url,secret,contract\nmain,https://acme.example,,\nopen,https://acme.example,NULL,unsigned\n"
		rows := r.importing(delivery.ImportRequest{Tenant: new("acme")}, file)
		assert.ErrorContains(t, rows[0].Err, "Secret")
		assert.Equal(t, delivery.ImportedRow{Line: 3, Tenant: "acme", EndpointID: "open", Outcome: delivery.ImportCreated}, rows[1])

		generating := delivery.ImportRequest{Tenant: new("acme"), GenerateSecrets: true}
		assert.True(t, r.importing(generating, file)[0].SecretGenerated)
		assert.Equal(t, delivery.ImportUnchanged, r.importing(generating, file)[0].Outcome)
	})
}

func TestAnImportedEndpointGetsItsEventsAtOnceAndUnderItsPlan(t *testing.T) {
	cfg := delivery.Config{Contract: delivery.Contract{RequireVerification: true}, Plans: map[string]delivery.Plan{"free": {Limits: delivery.Limits{RateLimit: 1}}}}
	running(t, cfg, func(t *testing.T, r *rig) {
		require.NoError(t, r.acme.SetPlan(r.ctx, "free"))
		r.importMain(`,"rateLimit":100`)
		for range 20 {
			must(r.Enqueue(r.ctx, forAcme(delivery.Event{})))
		}
		pass(5 * time.Second)
		assert.InDelta(t, 6, must(r.acme.Stats(r.ctx)).Succeeded, 1)

		_, err := r.acme.WithLimits(delivery.Limits{}).UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{RateLimit: new(50.0)})
		assert.ErrorContains(t, err, "the limit is 1 ")
		r.update(delivery.EndpointUpdate{RateLimit: new(7.0)})
		assert.Equal(t, delivery.ImportUnchanged, r.importMain(`,"rateLimit":100`).Outcome, "the application's rate is a ceiling")
	})
}

func TestAnImportReportsEveryBadRowAndKeepsTheRest(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		var file strings.Builder
		var causes []string
		for row, cause := range map[string]string{
			exported("0", `,"description":"again"`): "on line 1 too", exported("a.b", ""): "full stop", exported("", ""): "invalid ID", exported("c", `,"contract":"v9"`): "v9",
			exported("r", `,"rateLimit":-1`): "RateLimit", exported("p", `,"pull":true`): "pull endpoint", `{"id":"t"}` + "\n": "names none", "nonsense\n": "JSON",
			`{"tenant":"acme","id":"u","url":"https://10.0.0.1/hunter2"}` + "\n": "URL", `{"tenant":"acme","id":"s","url":"https://a.example","secret":"hunter2"}` + "\n": "whsec_",
		} {
			for range 4 {
				file.WriteString(exported(fmt.Sprint(len(causes)), ""))
				causes = append(causes, "")
			}
			file.WriteString(row)
			causes = append(causes, cause)
		}
		rows := r.importing(delivery.ImportRequest{}, file.String())
		require.Len(t, rows, len(causes))
		for i, row := range rows {
			assert.Equal(t, i+1, row.Line)
			if causes[i] != "" && assert.ErrorContains(t, row.Err, causes[i]) {
				assert.NotContains(t, row.Err.Error(), "hunter2")
			}
		}
		assert.Len(t, must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items, 40)
		assert.ErrorContains(t, r.importing(delivery.ImportRequest{Tenant: new("globex")}, exported("main", ""))[0].Err, "whole file")
	})
}

func TestAnInterruptedImportCanBeRunAgain(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		var file strings.Builder
		for i := range 100 {
			file.WriteString(exported(fmt.Sprint(i), ""))
		}
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		first, err := r.ImportEndpoints(ctx, delivery.ImportRequest{File: strings.NewReader(file.String()), OnRow: func(delivery.ImportedRow, delivery.ImportResult) { cancel() }})
		require.ErrorIs(t, err, context.Canceled)
		require.Less(t, first.Created, 100)
		second := must(r.ImportEndpoints(r.ctx, delivery.ImportRequest{File: strings.NewReader(file.String())}))
		assert.Equal(t, delivery.ImportResult{Created: 100 - first.Created, Unchanged: first.Created}, second)
	})
}
