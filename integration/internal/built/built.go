// Package built gives tests the payonce command, built from this repository.
package built

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Command is the path of the command while [Main] runs.
var Command string

// Main is the body of a TestMain in a package directly under integration/.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "payonce-command")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	Command = filepath.Join(dir, "payonce")
	if output, err := exec.Command("go", "build", "-C", "../../cmd/payonce", "-o", Command).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the command: %v\n%s", err, output))
	}
	m.Run()
}
