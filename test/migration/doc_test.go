package migration_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// follow runs the commands under one heading of docs/migration.md.
func follow(t *testing.T, heading string, env ...string) {
	t.Helper()
	_, section, _ := strings.Cut(labtest.File(t, "docs/migration.md"), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) == 0 {
		t.Fatalf("docs/migration.md has no commands under %q", heading)
	}
	for _, block := range blocks {
		shell := exec.Command("bash", "-euo", "pipefail", "-c", block[1])
		shell.Env = append(shell.Environ(), env...)
		labtest.Output(t, shell)
	}
}
