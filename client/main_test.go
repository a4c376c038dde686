package client_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
	"github.com/paddock-sandbox/paddock/internal/testing/guesttest"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

var cluster *testenv.Cluster

func TestMain(m *testing.M) {
	guesttest.RunIfGuest()
	cluster = must(testenv.Launch())
	defer cluster.Stop()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*fakerouter.Stand, *client.Client) {
	stand := fakerouter.Start(t, cluster, cluster.Namespace(t))
	c := must(client.New(client.Options{Config: stand.Config}))
	t.Cleanup(c.Close)
	return stand, c
}

// claimed returns a sandbox that is reached through a port-forward and a proxy.
func claimed(t *testing.T) (*fakerouter.Stand, *client.Sandbox) {
	stand, c := start(t)
	return stand, must(c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool"}))
}

// claimedVia returns a sandbox whose client has the given idea of where the router is.
func claimedVia(t *testing.T, stand *fakerouter.Stand, opts client.Options) *client.Sandbox {
	opts.Config = stand.Config
	c := must(client.New(opts))
	t.Cleanup(c.Close)
	return must(c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool"}))
}

func shell(script string) []string { return []string{"sh", "-c", script} }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
