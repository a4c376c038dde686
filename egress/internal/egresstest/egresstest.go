// Package egresstest is a made-up cluster and DNS for the tests of egress's servers.
package egresstest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/audit"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/egress/internal/resolve"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Box is the one sandbox. It calls from loopback.
var Box = callers.Pod{
	UID: "uid", Fence: callers.Fence{Namespace: "team", Label: "default"}, Sandbox: "box", SandboxUID: "box-uid",
	Addresses: []netip.Addr{netip.MustParseAddr("127.0.0.1")},
}

// World holds what the proxy and the name server need.
type World struct {
	Directory *callers.Directory
	Resolver  *resolve.Resolver
	Log       *audit.Log
	// Logged is the log, and Asked the names that were looked up.
	Logged, Asked Lines
}

// New returns a world in which Box has rules, and hosts maps full names to addresses with spaces between them.
func New(rules v1alpha1.Egress, hosts map[string]string) *World {
	w := &World{Directory: callers.NewDirectory("cluster.local")}
	w.Directory.Patience = 0
	w.Directory.SetPod(Box)
	w.Ask(egresswire.Request{})
	w.Allow(rules)
	w.Log = audit.New(slog.New(slog.NewJSONHandler(&w.Logged, nil)), w.Directory)
	w.Resolver = resolve.New(func(_ context.Context, _, name string) (addresses []netip.Addr, _ error) {
		w.Asked.Add(name)
		if hosts[name] == "" || hosts[name] == "broken" {
			return nil, &net.DNSError{IsNotFound: hosts[name] == ""}
		}
		for text := range strings.FieldsSeq(hosts[name]) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		return addresses, nil
	})
	return w
}

// Ask replaces Box's own settings.
func (w *World) Ask(request egresswire.Request) {
	w.Directory.SetOwner(Box.SandboxUID, callers.Owner{Request: request, Creator: "ada"})
}

// Allow replaces Box's rules.
func (w *World) Allow(rules v1alpha1.Egress) {
	w.Directory.SetRules(Box.Fence, &v1alpha1.CompiledPolicySpec{Egress: rules})
}

// Decisions returns the log's lines as "verdict reason namespace/sandbox protocol host".
func (w *World) Decisions() []string {
	var list []string
	for _, line := range w.Logged.All() {
		var d struct{ Verdict, Reason, Namespace, Sandbox, Protocol, Host string }
		if err := json.Unmarshal([]byte(line), &d); err != nil {
			panic(err)
		}
		list = append(list, fmt.Sprintf("%s %s %s/%s %s %s", d.Verdict, d.Reason, d.Namespace, d.Sandbox, d.Protocol, d.Host))
	}
	return list
}

// AwaitDecision waits for a line of Decisions.
func (w *World) AwaitDecision(t testing.TB, want string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !slices.Contains(w.Decisions(), want); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no %q in %q", want, w.Decisions())
		}
	}
}

// Lines collects texts from several goroutines.
type Lines struct {
	mu   sync.Mutex
	list []string
}

// Add appends a text.
func (l *Lines) Add(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.list = append(l.list, text)
}

func (l *Lines) Write(p []byte) (int, error) {
	l.Add(string(p))
	return len(p), nil
}

// All returns the texts so far.
func (l *Lines) All() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.list)
}
