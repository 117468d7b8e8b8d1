package op_test

import (
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRulesArePure(t *testing.T) {
	pkg, err := build.ImportDir(".", 0)
	require.NoError(t, err)
	for _, path := range pkg.Imports {
		top, _, _ := strings.Cut(path, "/")
		if path != "net/url" { // it only escapes text
			assert.NotContains(t, []string{"context", "net", "os", "sync", "syscall", "log"}, top, "op imports %s", path)
		}
		assert.NotContains(t, path, "/rand")
	}

	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			assert.False(t, spec.Path.Value == `"time"` && spec.Name != nil, "%s renames package time", name)
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok {
				if from, ok := use.X.(*ast.Ident); ok && from.Name == "time" {
					assert.NotContains(t, clock, use.Sel.Name, "%s uses the clock", name)
				}
			}
		}
	}
}

func TestInternalPackagesDoNotImportTheRoot(t *testing.T) {
	const root = "github.com/payonce/payonce"
	for _, name := range []string{"op", "ledger", "send", "body"} {
		pkg, err := build.ImportDir(filepath.Join("..", name), 0)
		require.NoError(t, err)
		for _, path := range pkg.Imports {
			if strings.HasPrefix(path, root) {
				assert.Contains(t, path, root+"/internal/", "%s imports it", name)
			}
		}
	}
}
