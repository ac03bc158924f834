package main

import (
	"net/http"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/admin"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/delivery/portal"
)

// A real application looks up the request's session in these two functions.

func customer(r *http.Request) (portal.Access, error) {
	return portal.Access{Tenant: "acme", Actor: "ana@acme.example", Level: portal.ReadWrite, Language: r.Header.Get("Accept-Language")}, nil
}

func operator(*http.Request) (console.Access, error) {
	return console.Access{Operator: "on-call", Level: console.ReadWrite}, nil
}

func routes(d *delivery.Dispatcher, base string) (*http.ServeMux, error) {
	api, err := admin.NewHandler(d, admin.Config{Authorize: customer, Contract: "v2", Contracts: []admin.Contract{{Name: "v1"}, {Name: "v2"}}})
	if err != nil {
		return nil, err
	}
	pages, err := portal.NewHandler(d, portal.Config{
		Authorize: customer, Name: "Ledgerly", Color: "#4f46e5", Contract: "v2", APIURL: base + "/api",
		Contracts: []portal.Contract{
			{Name: "v1", Description: "The amount is text, such as 42.00 EUR."},
			{Name: "v2", Description: "The amount is in cents, beside its currency."},
		},
	})
	if err != nil {
		return nil, err
	}
	staff, err := console.NewHandler(d, console.Config{Authorize: operator, Name: "Ledgerly", Color: "#0f766e"})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/api/", api)
	mux.Handle("/portal/", pages)
	mux.Handle("/console/", staff)
	mux.Handle("/{$}", http.RedirectHandler("/portal/", http.StatusFound))
	for _, r := range receivers {
		mux.Handle("POST "+r.endpoint.URL, r)
	}
	return mux, nil
}
