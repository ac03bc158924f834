package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/portal"
)

type invoice struct {
	ID    string `json:"id"`
	Cents int    `json:"cents"`
}

// routes has no login, so anyone who can reach it may act for any organisation.
func routes(d *delivery.Dispatcher) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orgs/{org}/endpoints", func(w http.ResponseWriter, r *http.Request) {
		customer := d.Tenant(r.PathValue("org")).WithLimits(delivery.Limits{})
		endpoint, err := customer.CreateEndpoint(r.Context(), delivery.EndpointSpec{
			URL:        r.FormValue("url"),
			EventTypes: []string{"invoice.*"},
		})
		if err != nil {
			refuse(w, err)
			return
		}
		_, _ = fmt.Fprintln(w, endpoint.Secret.Reveal())
	})

	mux.HandleFunc("POST /orgs/{org}/invoices/{id}/pay", func(w http.ResponseWriter, r *http.Request) {
		paid := invoice{ID: r.PathValue("id"), Cents: 4200}
		receipt, err := d.Enqueue(r.Context(), delivery.Event{
			Tenant:         r.PathValue("org"),
			Type:           "invoice.paid",
			Data:           paid,
			IdempotencyKey: "paid/" + paid.ID,
		})
		if err != nil {
			refuse(w, err)
			return
		}
		_, _ = fmt.Fprintln(w, receipt.EventID)
	})

	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) {
		if err := d.Ping(r.Context()); err != nil {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
		}
	})

	pages, err := portal.NewHandler(d, portal.Config{
		Name: "Ledgerly",
		Authorize: func(r *http.Request) (portal.Access, error) {
			// Check here that the request's session belongs to this organisation.
			return portal.Access{Tenant: r.PathValue("org"), Level: portal.ReadWrite}, nil
		},
	})
	if err != nil {
		return nil, err
	}
	mux.Handle("/orgs/{org}/webhooks", pages)
	return mux, nil
}

func refuse(w http.ResponseWriter, err error) {
	if _, badInput := errors.AsType[*delivery.InputError](err); badInput || errors.Is(err, delivery.ErrTooManyEndpoints) {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	slog.Error("a request failed", "error", err)
	http.Error(w, "please try again", http.StatusInternalServerError)
}
