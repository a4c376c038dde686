package upgrade_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestWithDefaults(t *testing.T) {
	upgrade(t, []scenario{
		{"running", start, staysAwake},
		{"spare", fillPool, spareKeepsFiles},
	}, "--defaults")
}

// staysAwake is for a pod whose guest is too old to hand over its files. Stopping it would lose them.
func staysAwake(t *testing.T, s *sandbox) {
	s.expectSame(t)
	s.setIdleTimeout(t, `"2s"`)
	s.ns.Kubectl(t, "wait", s.object(t), "--for=condition="+api.ConditionKeptAwake, labtest.Patience)
	s.expectSame(t)
	if output, err := s.command("suspend", s.claim).CombinedOutput(); err == nil || !strings.Contains(string(output), "--discard") {
		t.Errorf("suspend ended with %v, want a refusal that names --discard:\n%s", err, output)
	}
	s.expectSame(t)
}

func spareKeepsFiles(t *testing.T, s *sandbox) {
	s.awaitNewSpare(t)
	s.create(t)
	s.fallAsleep(t)
	s.expectFiles(t)
}
