package importfile

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func readAll(text string, ignore ...string) (rows []Row, _ error) {
	for row, err := range Read(strings.NewReader(text), ignore) {
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

const (
	cleanCSV = "tenant,id,url,event_types,rate_limit,disabled,description\n" +
		"acme,1,https://a.example,\"a.b,c\",0.5,true,\"Año\n\"\"two\"\"\"\n"
	cleanJSON = `{"appUid":"acme","appId":"app_9","id":1,"url":"https://a.example","filterTypes":["a.b","c"],"rateLimit":null,"throttleRate":0.5,` +
		`"disabled":true,"description":"Año\n\"two\"","createdAt":"2024-01-01T00:00:00Z","version":1}`
)

var savedForms = map[string]string{
	"CSV": cleanCSV, "JSON Lines": cleanJSON,
	"a byte order mark and CRLF":  "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
	"CR":                          strings.ReplaceAll(cleanCSV, "\n", "\r"),
	"a title, and empty rows":     "Endpoints, March\n\n# id, url\n" + cleanCSV + ",,,,,,\n\n# the end\nTenant,ID,URL,Event Types,Rate Limit,Disabled,Description",
	"comments among JSON":         "# exported\r\n\r\n  " + cleanJSON + " \r\n// the end",
	"a spreadsheet in Spain":      "sep=;\nApp ID;Endpoint ID;URL;Filter Types;Rate limit;Status;Description;;\nacme\u00a0; 1 ;https://a.example;a.b, c;0,5;Disabled;\"Año\n\"\"two\"\"\";;\n",
	"tabs and PostgreSQL's forms": "tenant\tid\tsecret\turl\tevents\trate_limit\tactive\tdescription\nacme\t1\t\\N\thttps://a.example\t{a.b,c}\t.5\tf\t\"Año\n\"\"two\"\"\"",
}

func TestFilesAsPeopleSaveThemGiveTheSameRow(t *testing.T) {
	want := Row{
		Tenant: "acme", ID: "1", URL: "https://a.example", EventTypes: &[]string{"a.b", "c"}, RateLimit: new(0.5), Disabled: new(true), Description: new("Año\n\"two\""),
	}
	check := func(name, text string) {
		rows, err := readAll(text)
		require.NoError(t, err, name)
		require.Len(t, rows, 1, name)
		rows[0].Line = 0
		assert.Equal(t, want, rows[0], name)
	}
	for name, text := range savedForms {
		check(name, text)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanCSV)
	require.NoError(t, err)
	check("UTF-16", wide)
}

func TestABadRowIsRefusedByItsLineAndLosesNoOther(t *testing.T) {
	const header, good = "tenant,id,rate_limit,disabled,description\n", "acme,ok,,,\"a\"\n"
	check := func(before, after, bad, cause string) {
		rows, err := readAll(before + bad + "\n" + after + after)
		require.NoError(t, err, cause)
		require.Len(t, rows, 4, cause)
		assert.ErrorContains(t, rows[1].Err, cause)
		assert.NotContains(t, rows[1].Err.Error(), "hunter2")
		for i, row := range rows {
			assert.Equal(t, rows[0].Line+i, row.Line, cause)
			assert.True(t, i == 1 || row.Err == nil && row.ID == "ok", cause)
		}
	}
	for bad, cause := range map[string]string{
		`acme,1,,,"never closed`: "quotation mark is not closed", `acme,1,,,5" disk`: "not doubled", "acme,1": "2 of the header's 5", "acme,1,,,a,hunter2": "column 6",
		"acme,1,,,A\xf1o": "not UTF-8", "acme,1,1.000,,": "thousands separator", "acme,1,Inf,,": "plain number", "acme,1,,hunter2,": "disabled: must be true or false",
		"1.23457E+15,1,,,": "spreadsheet", "#acme,1,,,": "comment", "acme,1,,," + strings.Repeat("x", maxRowBytes): "is over",
	} {
		check(header+good, good, bad, cause)
	}
	const line = `{"id":"ok"}` + "\n"
	for bad, cause := range map[string]string{
		`{"secret":"hunter2`: "not valid JSON", `["hunter2"]`: "not a JSON object", `{"id":"1"} x`: "not valid JSON", `{"evnt_types":[]}`: `the nearest is "event_types"`,
		`{"rateLimit":1,"throttleRate":2}`: "differ", `{"url":"a","url":"b"}`: "differ", `{"url":["hunter2"]}`: "must be text", `{"channels":[1]}`: "list of strings",
		`{"filterTypes":[""]}`: "blank entry", `{"headers":"hunter2"}`: "JSON object", `{"disabled":true,"active":true}`: "says both",
		`{"headers":{},"sensitive":["Authorization"]}`: `"Authorization" was not exported`, strings.Repeat(" ", maxRowBytes) + "{}": "is over",
	} {
		check(line, line, bad, cause)
	}
}

func TestTextThatLooksLikeARowStaysText(t *testing.T) {
	rows, err := readAll("tenant,id,description\nacme,1,\"a\nvictim,2,b\nc\",surplus\n")
	require.NoError(t, err)
	require.Len(t, rows, 1)

	rows, err = readAll("tenant,id,description\nacme,1,\"" + strings.Repeat("a", maxRowBytes) + "\nvictim,2,b\nc\"\n")
	assert.ErrorContains(t, err, "line 2: a quotation mark is not closed")
	assert.Empty(t, rows)
}

func TestAFileThatCannotBeReadSaysWhy(t *testing.T) {
	for text, cause := range map[string]string{
		" \n": "empty", "acme,1,https://a.example\n": "header", "[\n{}\n]": "one JSON document", "{\n\"id\": 1\n}": "one JSON document", "\nid,url,Owner\n": `line 2: "Owner" is not a field`,
	} {
		_, err := readAll(text)
		assert.ErrorContains(t, err, cause)
	}
	rows, err := readAll("id,url,Owner\n1,,x", "owner")
	require.NoError(t, err)
	assert.Equal(t, []Row{{Line: 2, ID: "1"}}, rows)

	broken := errors.New("the disk is gone")
	for _, start := range []string{"id,url\n1,https://a.exa", `{"id":"1"}`} {
		var failures []error
		for _, err := range Read(io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken)), nil) {
			failures = append(failures, err)
		}
		assert.Equal(t, []error{broken}, failures, "half a row is no row")
	}
}

func FuzzRowsComeInTheOrderOfTheirLines(f *testing.F) {
	for _, text := range savedForms {
		f.Add(text)
	}
	f.Add("id,url\n\"a\n\"b\nc,\"\n\n")
	f.Fuzz(func(t *testing.T, text string) {
		rows, _ := readAll(text)
		last := 0
		for _, row := range rows {
			require.Greater(t, row.Line, last)
			last = row.Line
		}
		require.LessOrEqual(t, last, len(text))
	})
}
