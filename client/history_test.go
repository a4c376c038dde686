package client_test

import (
	"slices"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func TestHistoryHasTheRoutersHostsAndGaps(t *testing.T) {
	stand, paddock := start(t)
	w := &world{t: t, namespace: stand.Namespace}
	check(t, cluster.Client.Create(t.Context(), w.newSandbox("box")))
	at := time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC)
	visit := client.Visit{Host: "api.test", Port: 443, Allowed: true, Reason: "Secret", Secret: "key", Count: 2, First: at, Last: at.Add(time.Hour)}
	gaps := []string{"one gap", "another"}
	stand.Hosts.Store(&routerwire.Hosts{Visits: []routerwire.Visit{routerwire.Visit(visit)}, Missing: gaps})

	sandbox := must(paddock.Attach(t.Context(), client.AttachOptions{Namespace: stand.Namespace, Name: "box"}))
	must(sandbox.Exec(t.Context(), client.Command{Args: shell("true")}))
	got := must(sandbox.History(t.Context()))
	if len(got.Commands) != 1 || !slices.Equal(got.Visits, []client.Visit{visit}) || !slices.Equal(got.Missing, gaps) {
		t.Errorf("got %+v", got)
	}
}
