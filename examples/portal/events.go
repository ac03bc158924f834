package main

import (
	"encoding/json"
	"fmt"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
)

type invoice struct {
	Number   string `json:"number" jsonschema:"The number that is printed on the invoice."`
	Cents    int    `json:"amount_cents" jsonschema:"The amount, in hundredths of the currency."`
	Currency string `json:"currency" jsonschema:"An ISO 4217 code."`
	Note     string `json:"note,omitempty"`
}

var (
	sample = invoice{Number: "INV-1001", Cents: 4200, Currency: "EUR"}

	invoiceCreated  = catalog.Define("invoice.created", "An invoice was issued.", sample)
	invoicePaid     = catalog.Define("invoice.paid", "An invoice was paid in full.", sample)
	invoiceOverdue  = catalog.Define("invoice.overdue", "An invoice passed its due date.", sample)
	paymentRefunded = catalog.Define("payment.refunded", "An invoice's payment was returned.", sample)
)

// version1 is the envelope of the older payload, which gave the amount as text.
// The application enqueues only the current form.
func version1() delivery.Envelope {
	current := delivery.DefaultEnvelope()
	return delivery.Envelope{Wrap: func(m delivery.Message) (body []byte, err error) {
		var in invoice
		if err := json.Unmarshal(m.Data, &in); err != nil {
			return nil, err
		}
		amount := fmt.Sprintf("%d.%02d %s", in.Cents/100, in.Cents%100, in.Currency)
		if m.Data, err = json.Marshal(map[string]string{"number": in.Number, "amount": amount}); err != nil {
			return nil, err
		}
		return current.Wrap(m)
	}}
}
