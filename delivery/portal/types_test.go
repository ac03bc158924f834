package portal

import (
	"html"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/signing"
)

func TestACustomerOnAnOlderVersionSeesItsExampleAndWhichOneTheSchemaDescribes(t *testing.T) {
	s := newSite(t, Config{Contracts: []Contract{{Name: "v1"}, {Name: "patient"}}}, rig.InvoicePaid)
	assert.NotContains(t, s.get(s.at("type", "")), "amount&#34;")
	s.edit(http.StatusOK, "contract", "v1")
	assert.Regexp(t, `(?s)Example in the format v1.*is what is sent to [^<]*acme.example.*"amount": "42.00".*These are the fields in the format patient.*"cents": 4200`,
		html.UnescapeString(s.get(s.at("type", ""))))

	s = newSite(t, Config{Contract: "v1"}, rig.InvoicePaid)
	page := html.UnescapeString(s.shown(http.StatusOK, s.send(rig.Stranger, "GET", s.at("type", ""), nil)))
	assert.Regexp(t, `(?s)Example in your format.*by default.*"amount": "42.00".*These are the fields in the newest format`, page)
	assert.NotContains(t, page, "format v1")
}

func TestDescriptionsFollowTheReadersLanguage(t *testing.T) {
	s := newSite(t, Config{
		TokenKeys: []signing.Secret{newKey}, Contracts: []Contract{{Name: "v1", Description: "The first."}},
		Descriptions: map[string]map[string]string{"es": {
			rig.InvoicePaid.Description: "Se pagó una factura.\n\nSe envía una vez.", "The amount.": "El importe.", "The first.": "El primero.",
		}},
	}, rig.InvoicePaid)
	token := "&token=" + issue(t, newKey, Access{Tenant: "acme", Level: ReadWrite, Language: "es-MX"})
	assert.Contains(t, s.get(ui.Link("types")+token), "Se pagó una factura.<")
	assert.Regexp(t, `(?s)Se pagó una factura\.<.*El primero`, s.get(ui.Link("new")+token))
	assert.Regexp(t, `(?s)Se envía una vez.*El importe`, s.get(s.at("type", "")+token))
	assert.Contains(t, s.get(ui.Link("types")), "An invoice was paid.<")
}
