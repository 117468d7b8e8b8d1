package payonce_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Code in the docs is compiled, and mostly run, because each block must be an
// excerpt of a Go file in the repository.
func TestDocsQuoteRealCodeAndLinkToRealFiles(t *testing.T) {
	if _, err := os.Stat("examples"); err != nil {
		t.Skip("the docs quote nested modules, which only a checkout has")
	}
	var source strings.Builder
	docs := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS("."), ".", func(name string, _ fs.DirEntry, err error) error {
		if ext := path.Ext(name); err != nil || ext != ".go" && ext != ".md" {
			return err
		}
		data, err := os.ReadFile(name)
		if path.Ext(name) == ".md" {
			docs[name] = string(data)
		} else {
			source.Write(data)
		}
		return err
	}))

	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	code := squeeze(source.String())
	blocks, links := regexp.MustCompile("(?s)```go\r?\n(.*?)```"), regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
	require.NotEmpty(t, blocks.FindString(docs["README.md"]))
	for name, text := range docs {
		for _, block := range blocks.FindAllStringSubmatch(text, -1) {
			assert.True(t, strings.Contains(code, squeeze(block[1])), "%s has code that is in no Go file:\n%s", name, block[1])
		}
		for _, link := range links.FindAllStringSubmatch(text, -1) {
			_, err := os.Stat(path.Join(path.Dir(name), link[1]))
			assert.NoError(t, err, "a link in %s", name)
		}
	}
}
