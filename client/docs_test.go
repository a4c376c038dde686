package client_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

func TestTheManualsExample(t *testing.T) {
	_, listing, _ := strings.Cut(string(must(os.ReadFile("../docs/using.md"))), "```go\n")
	listing, _, _ = strings.Cut(listing, "```")
	if !strings.HasPrefix(listing, "func sortNames") || !strings.Contains(string(must(os.ReadFile("example_test.go"))), listing) {
		t.Error("docs/using.md and example_test.go show different code")
	}

	stand := fakerouter.Start(t, cluster, "agent-sandbox")
	t.Setenv("KUBECONFIG", stand.Kubeconfig)
	check(t, sortNames(t.Context()))
	if got := string(must(os.ReadFile(stand.Guest.Root + "/sorted"))); got != "bay\nroan\n" || len(stand.Claims(t)) != 0 {
		t.Errorf("got %q, and claims %v", got, stand.Claims(t))
	}
}

// These have no Output comment, with which go test would run them on the developer's own cluster.
func TestExamplesPrintWhatTheySay(t *testing.T) {
	t.Setenv("KUBECONFIG", fakerouter.Start(t, cluster, "agent-sandbox").Kubeconfig)
	stdout, captured := os.Stdout, must(os.Create(t.TempDir()+"/out"))
	os.Stdout = captured
	for _, example := range []func(){ExampleSandbox_Exec, ExampleSandbox_Start, ExampleTerminal, ExampleSandbox_Download} {
		example()
	}
	os.Stdout = stdout
	var want string
	for _, match := range regexp.MustCompile(`// It prints:\n((?:\t// .*\n)+)`).FindAllSubmatch(must(os.ReadFile("example_test.go")), -1) {
		want += strings.ReplaceAll(string(match[1]), "\t// ", "")
	}
	if got := string(must(os.ReadFile(captured.Name()))); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
