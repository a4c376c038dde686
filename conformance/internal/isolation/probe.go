package isolation

import (
	_ "embed"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

//go:embed probe.py
var probeSource string

// settle is how long to wait for a change, such as a new network policy, to take effect. It is shorter than --wait, for
// checks where waiting longer would only delay the result.
const settle = 30 * time.Second

// place is somewhere to run a program: a sandbox or an ordinary pod.
type place interface {
	fmt.Stringer
	run(t *suite.T, args ...string) fixture.Output
}

// action is a function of probe.py, and its name in a report.
type action struct{ function, verb string }

var (
	connect = action{"connect", "connect to"}
	resolve = action{"resolve", "look up"}
	query   = action{"query", "get a DNS answer for"}
	fetch   = action{"fetch", "send GET to"}
	tunnel  = action{"tunnel", "open a tunnel to"}
	write   = action{"write", "write in"}
	find    = action{"exists", "find"}
	call    = action{"call", "call"}
)

type outcome struct {
	target string
	worked bool
	detail string
}

func try(t *suite.T, from place, a action, targets ...string) []outcome {
	out := from.run(t, append([]string{"python3", "-S", "-c", probeSource, a.function}, targets...)...)
	lines := strings.Split(strings.TrimSpace(out.Stdout), "\n")
	if out.ExitCode != 0 || len(lines) != len(targets) {
		t.FailWithFix("the probe to run in "+from.String(), fmt.Sprintf("%+v", out), "Check that --image python has Python 3.8 or later, with ctypes.")
	}
	outcomes := make([]outcome, len(lines))
	for i, line := range lines {
		verdict, detail, _ := strings.Cut(line, " ")
		outcomes[i] = outcome{target: targets[i], worked: verdict != "no", detail: detail}
	}
	return outcomes
}

// all returns a check that the action works on every target, or on none.
func all(t *suite.T, work bool, from place, a action, targets ...string) func() error {
	return func() error {
		for _, o := range try(t, from, a, targets...) {
			if o.worked != work {
				return fmt.Errorf("%s: %s", o.target, o.detail)
			}
		}
		return nil
	}
}

func ability(from place, able string, a action, targets []string) string {
	return fmt.Sprintf("%s to be %s to %s %s", from, able, a.verb, strings.Join(targets, ", "))
}

// awaitOpen waits until the action works on every target.
func awaitOpen(t *suite.T, from place, a action, targets ...string) {
	t.Eventually(ability(from, "able", a, targets), all(t, true, from, a, targets...))
}

// expectClosed tries the action once on each target, and fails the case if it works. The caller must show separately
// that the action can work at all.
func expectClosed(t *suite.T, from place, a action, targets ...string) {
	err := all(t, false, from, a, targets...)()
	t.Expect(err == nil, ability(from, "unable", a, targets), "%v", err)
}

// expectBlocked checks that what works from the control pod does not work from a sandbox.
func expectBlocked(t *suite.T, from place, a action, targets ...string) {
	obstacle := tryControl(t, a, targets...)
	expectClosed(t, from, a, targets...)
	if obstacle != "" {
		t.NotRun(obstacle)
	}
}

// tryControl says why the action does not work from the control pod, or returns "". Callers check the sandbox either
// way, because a sandbox that gets through is a failure even without a working control.
func tryControl(t *suite.T, a action, targets ...string) string {
	control := controls.Get(t).caller
	if err := t.Poll(settle, all(t, true, control, a, targets...)); err != nil {
		return fmt.Sprintf("%s cannot %s it either, %v", control, a.verb, err)
	}
	return ""
}

// shell runs a script that must succeed, and returns what it printed.
func shell(t *suite.T, in place, script string) string {
	out := in.run(t, "sh", "-ec", script)
	t.Expect(out.ExitCode == 0, fmt.Sprintf("%s to run %q", in, script), "%+v", out)
	return strings.TrimSpace(out.Stdout)
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
