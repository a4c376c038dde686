package client_test

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/routerconn/standin"
)

func TestTheManualsExample(t *testing.T) {
	_, listing, _ := strings.Cut(string(must(os.ReadFile("../docs/using.md"))), "```go\n")
	listing, _, _ = strings.Cut(listing, "```")
	if !strings.HasPrefix(listing, "func sortNames") || !strings.Contains(string(must(os.ReadFile("example_test.go"))), listing) {
		t.Error("docs/using.md and example_test.go show different code")
	}

	stand := standin.Start(t, cluster, "agent-sandbox")
	t.Setenv("KUBECONFIG", stand.Kubeconfig)
	check(t, sortNames(t.Context()))
	if got := string(must(os.ReadFile(stand.Guest.Root + "/sorted"))); got != "bay\nroan\n" || len(stand.Claims(t)) != 0 {
		t.Errorf("got %q, and claims %v", got, stand.Claims(t))
	}
}
