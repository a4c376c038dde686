package lab_test

import (
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// These hold whether or not the lab has memory sleep.

func expectInOrder(t *testing.T, output string, wants ...string) {
	t.Helper()
	rest := output
	for _, want := range wants {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("%q is missing, or out of order, in:\n%s", want, output)
		}
	}
}

func TestTheCLIExplainsAKillAndASuspension(t *testing.T) {
	t.Parallel()
	ns, env := labtest.NewStarter(t)
	expectInOrder(t, labtest.Shell(t, env, `exec 2>&1
		paddock create box
		paddock exec box -- sh -c 'echo precious >file'
		paddock exec box -- python3 -c 'b=b"x"*(900<<20)' || echo "code $?"
		paddock why box
		paddock suspend box
		paddock exec box -- true || echo "code $?"
		paddock resume box
		paddock exec box -- cat file`),
		"out of memory", "code 137", "box is ready", "out of memory", "box is suspended, with its",
		"run `paddock resume box -n "+string(ns)+"`", "code 125", "box is running, with its", "precious")
}

// The SDK knows that a policy has asked for a level only by the words of the Savable condition.
func TestSuspendGoesAheadAtTheLevelThatAPolicyAsksFor(t *testing.T) {
	for mode, want := range map[string]string{"Files": "with its files", "Volumes": "without its memory or files"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			ns, env := labtest.NewStarter(t)
			ns.Apply(t, "{apiVersion: paddock.dev/v1alpha1, kind: SandboxPolicy, metadata: {name: default}, spec: {suspendMode: "+mode+"}}")
			expectInOrder(t, labtest.Shell(t, env, `paddock create box; paddock exec -d box -- sleep 600; paddock suspend box`), "box is suspended, "+want)
		})
	}
}
