package pgtest

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Snippets returns the code blocks in one language that follow a heading of a
// Markdown file, so that a test runs what the manual says.
func Snippets(t testing.TB, path, heading, language string) []string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	_, rest, _ := strings.Cut(strings.ReplaceAll(string(text), "\r\n", "\n"), "# "+heading+"\n")
	var snippets []string
	for _, block := range strings.Split(rest, "```"+language+"\n")[1:] {
		code, _, _ := strings.Cut(block, "```")
		snippets = append(snippets, code)
	}
	require.NotEmpty(t, snippets, "%s has no %s under %q", path, language, heading)
	return snippets
}
