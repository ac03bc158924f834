package locale

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/inputcode"
)

func TestSpanishHasEveryTextOfEnglish(t *testing.T) {
	en, es := Included()["en"], Included()["es"]
	assert.ElementsMatch(t, slices.Collect(maps.Keys(en)), slices.Collect(maps.Keys(es)))
	// These are the same in both languages.
	neutral := regexp.MustCompile(`^(\{\w+\}|[ ,]|Webhooks|URL|OAuth 2.0|ms|min|s|h|bytes?)*$`)
	for key, text := range es {
		assert.NoError(t, checkText(en, key, text))
		if !neutral.MatchString(text) {
			assert.NotEqual(t, en[key], text, key)
		}
	}
}

// TestEveryKeyInTheSourceHasAText covers the pages and refusals that no other test reaches.
func TestEveryKeyInTheSourceHasAText(t *testing.T) {
	uses := regexp.MustCompile(`(?:\btn? |Say(?:Count)?\(|into\(&?[\w.]+, |refuse\("\w+", |\), )"([a-z]+\.[a-z0-9_.]*[a-z0-9])"`)
	refusals := regexp.MustCompile(`Refuse\(http\.\w+, "(\w+)"\)`)
	found := 0
	for _, dir := range []string{"../ui", "../ui/assets", "../web", "../../portal", "../../portal/assets", "../../admin"} {
		files, err := filepath.Glob(dir + "/*.*")
		require.NoError(t, err)
		for _, file := range files {
			if strings.HasSuffix(file, "_test.go") || !strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, ".html") {
				continue
			}
			source, err := os.ReadFile(file)
			require.NoError(t, err)
			for prefix, pattern := range map[string]*regexp.Regexp{"": uses, "refusal.": refusals} {
				for _, m := range pattern.FindAllStringSubmatch(string(source), -1) {
					assert.True(t, English().Has(SayCount(prefix+m[1], 2)), "%s uses %s", file, m[1])
					found++
				}
			}
		}
	}
	assert.Greater(t, found, 200)
}

func TestEveryCodeOfAnInputErrorHasAText(t *testing.T) {
	for _, code := range inputcode.All() {
		assert.True(t, English().Has(Say("invalid."+code)), code)
	}
}

func TestNumbersAndTimesFollowTheReader(t *testing.T) {
	l, err := New(Included(), nil, "")
	require.NoError(t, err)
	at := time.Date(2026, 1, 31, 23, 30, 0, 0, time.UTC)
	en, es := l.For("", "Mars/Olympus"), l.For(" ES-mx ", " Europe/Madrid ")
	assert.Equal(t, []string{"1,000,000", "0.00001157", "31 Jan 2026, 23:30:00 UTC", "1.5 s", "3 days ago"},
		[]string{en.Number(1e6), en.Number(1.0 / 86400), en.Time(at), en.Latency(1500 * time.Millisecond), en.Relative(time.Now().Add(-72 * time.Hour))})
	assert.Equal(t, []string{"1.000.000", "1 feb 2026, 00:30:00 CET", "1,5 s", "dentro de 5 h"},
		[]string{es.Number(1e6), es.Time(at), es.Latency(1500 * time.Millisecond), es.Relative(time.Now().Add(5 * time.Hour))})
	assert.Equal(t, "1 fallida", es.Text(SayCount("count.dead", 1)))
	assert.Equal(t, "0 fallidas", es.Text(SayCount("count.dead", 0)))
	assert.Equal(t, "Ir a {n}", es.Text(Say("site.go_to", "name", "{n}", "n", "x")), "a value is not read for placeholders")
}

func TestOwnTextsLieOverTheirParentsAndEnglish(t *testing.T) {
	l, err := New(Included(), Tables{
		"en": {"endpoint.edit": "Change"}, "es-MX": {"endpoint.pause": "Espérate"},
		"pl": {"count.dead.one": "{n} nieudana", "count.dead.few": "{n} nieudane", "count.dead.other": "{n} nieudanych"},
	}, "es")
	require.NoError(t, err)
	for _, c := range []struct {
		wanted string
		m      Message
		want   string
	}{
		{"en-GB", Say("endpoint.edit"), "Change"},
		{"es-MX", Say("endpoint.pause"), "Espérate"},
		{"es-MX", Say("endpoint.edit"), "Editar"},
		{"es_AR", Say("endpoint.pause"), "Pausar"},
		{"ja", Say("endpoint.pause"), "Pausar"},
		{"de-DE,pl;q=0.8,en;q=0.5", SayCount("count.dead", 3), "3 nieudane"},
		{"pl", SayCount("count.dead", 5), "5 nieudanych"},
		{"pl", Say("endpoint.edit"), "Change"},
	} {
		assert.Equal(t, c.want, l.For(c.wanted, "").Text(c.m), c)
	}
}

func TestATextThatCannotShowIsRefused(t *testing.T) {
	for want, own := range map[string]Tables{
		"not a language tag":    {"Spanish!": {}},
		`no text has the key "`: {"fr": {"endpoint.pasue": "Pause"}},
		"is blank":              {"fr": {"endpoint.pause": " "}},
		"no placeholder {nom}":  {"fr": {"site.go_to": "Aller à {nom}"}},
	} {
		_, err := New(Included(), own, "")
		assert.ErrorContains(t, err, want)
	}
	_, err := New(Included(), nil, "fr")
	assert.ErrorContains(t, err, "Config.Language")
}
