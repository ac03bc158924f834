package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	repository = os.DirFS("../../../..")

	goSnippet = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	code      = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^):]+)\)`) // with no scheme
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// files returns the text of each file with an extension, by its path.
func files(t *testing.T, extension string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir(), entry.Name() == "node_modules":
			return fs.SkipDir
		case path.Ext(name) != extension:
			return nil
		}
		text, err := fs.ReadFile(repository, name)
		texts[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

// unspaced makes all indentation, alignment and blank lines alike.
func unspaced(source string) string { return " " + strings.Join(strings.Fields(source), " ") + " " }

// holds reports whether source has the parts of a snippet, in order.
func holds(source, snippet string) bool {
	for part := range strings.SplitSeq(snippet, "// ...\n") {
		if strings.TrimSpace(part) == "" {
			continue
		}
		_, rest, found := strings.Cut(source, unspaced(part))
		if source = " " + rest; !found {
			return false
		}
	}
	return true
}

func TestEveryGoSnippetComesFromCodeThatIsCompiled(t *testing.T) {
	var sources []string
	for _, source := range files(t, ".go") {
		sources = append(sources, unspaced(source))
	}
	for name, page := range files(t, ".md") {
		for i, snippet := range goSnippet.FindAllStringSubmatch(page, -1) {
			if name == "README.md" && i == 0 {
				continue // a whole program, which .ci/outside builds and runs
			}
			if !slices.ContainsFunc(sources, func(source string) bool { return holds(source, snippet[1]) }) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", name, snippet[1])
			}
		}
	}
}

func anchors(page string) (slugs []string) {
	for _, h := range heading.FindAllStringSubmatch(page, -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return slugs
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	pages := files(t, ".md")
	for name, page := range pages {
		for _, l := range link.FindAllStringSubmatch(code.ReplaceAllString(page, ""), -1) {
			file, anchor, hasAnchor := strings.Cut(l[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(repository, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, l[1])
			} else if hasAnchor {
				assert.Contains(t, anchors(pages[target]+pages[path.Join(target, "README.md")]), anchor, "%s links to %s", name, l[1])
			}
		}
	}
}
