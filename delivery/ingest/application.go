package ingest

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/svixapi"
)

// An application is Svix's word for a tenant.
type application struct {
	ID        string            `json:"id"`
	UID       string            `json:"uid"`
	Name      string            `json:"name"`
	Metadata  map[string]string `json:"metadata"`
	CreatedAt time.Time         `json:"createdAt"`
	UpdatedAt time.Time         `json:"updatedAt"`
}

func (a *application) fields() fields {
	noRate := unsupported("put the tenant on a plan that has a rate")
	return fields{
		"uid": into(&a.UID, "a string"), "name": into(&a.Name, "a string"), "metadata": into(&a.Metadata, "an object of strings"),
		"throttleRate": noRate, "rateLimit": noRate,
	}
}

// createApplication stores nothing, since a tenant needs no creating. It dates every
// tenant from 1970, so that a repeat gets the same answer.
func createApplication(d *delivery.Dispatcher, r *http.Request) ([]byte, error) {
	if _, err := switchOf(r, "get_if_exists"); err != nil {
		return nil, err
	}
	body, err := readBody(r, maxFieldBytes)
	if err != nil {
		return nil, err
	}
	always := time.Unix(0, 0).UTC()
	app := application{Metadata: map[string]string{}, CreatedAt: always, UpdatedAt: always}
	if err := app.fields().decode("body", body); err != nil {
		return nil, err
	}
	if app.UID == "" {
		return nil, svixapi.Invalid("uid", "is required, since it is the tenant's id")
	}
	// Asking for the plan checks the id as every later call will.
	_, err = d.Tenant(app.UID).Plan(r.Context())
	if bad, ok := errors.AsType[*delivery.InputError](err); ok {
		return nil, svixapi.Invalid("uid", bad.Reason)
	}
	if err != nil {
		return nil, err
	}
	app.ID = app.UID
	return json.Marshal(app)
}
