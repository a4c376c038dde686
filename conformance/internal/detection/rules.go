package detection

import (
	"regexp"
	"strings"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

var ruleCases = []suite.Case{{
	Name:      "gvisor-rules-fire",
	Behaviour: "Inside gVisor, each rule fires on a harmless trigger and names that sandbox, and not its neighbour.",
	Needs:     needsWatch,
	On:        cluster.GVisor,
	Fix:       fixWatch,
	Run:       func(t *suite.T) { expectEachRule(t, v1alpha1.SourceGVisor) },
}, {
	Name:      "gvisor-ordinary-work-is-quiet",
	Behaviour: "Inside gVisor, an archive, Python with threads and subprocesses, and git raise no alert.",
	Needs:     needsWatch,
	On:        cluster.GVisor,
	Fix:       fixWatch,
	Run:       expectQuiet,
}, {
	Name:      "falco-rules-fire",
	Behaviour: "On runc, each of Falco's rules for workloads fires on a harmless trigger and names that sandbox.",
	Needs:     needsFalco,
	Fix:       fixFalco,
	Run:       onRunc(func(t *suite.T) { expectEachRule(t, v1alpha1.SourceFalco) }),
}, {
	Name:      "falco-ordinary-work-is-quiet",
	Behaviour: "On runc, the same ordinary work raises no alert.",
	Needs:     needsFalco,
	Fix:       fixFalco,
	Run:       onRunc(expectQuiet),
}}

func onRunc(run func(*suite.T)) func(*suite.T) {
	return func(t *suite.T) {
		class, allowed := t.Cluster.RuncClass()
		if !allowed {
			t.NotRun("needs sandboxes on runc, which the release does not allow: Falco cannot see inside gVisor or Kata")
		}
		t.RuntimeClass = class
		run(t)
	}
}

var triggerName = regexp.MustCompile(`(?m)^    "(Sandbox [^"]+)":`)

func expectEachRule(t *suite.T, source v1alpha1.AlertSource) {
	sandboxes := claimAll(t, "suspect", "neighbour")
	suspect, neighbour := sandboxes[0], sandboxes[1]
	for _, match := range triggerName.FindAllStringSubmatch(triggerSource, -1) {
		trigger(t, suspect, match[1])
	}
	for _, match := range triggerName.FindAllStringSubmatch(triggerSource, -1) {
		alert := awaitAlert(t, suspect, match[1])
		suite.Equal(t, "the alert's source", alert.Spec.Source, source)
		suite.Equal(t, "its claim", alert.Status.ClaimName, suspect.ClaimName())
		suite.Equal(t, "the response with no policy", alert.Status.Response, v1alpha1.ResponseRecord)
	}
	suite.Equal(t, "the number of the neighbour's alerts", len(alertsOf(t, neighbour)), 0)
}

func expectQuiet(t *suite.T) {
	sandbox := claimAll(t, "worker")[0]
	if fixture.Exec(t, sandbox, "sh", "-c", "command -v git && command -v tar").ExitCode != 0 {
		t.NotRun("needs git and tar in the Python image")
	}
	fixture.Run(t, sandbox, "python3", "-c", ordinarySource)
	// Trigger one alert on purpose. Alerts arrive in order, so its arrival shows that the sandbox is being watched and
	// that no earlier alert is still on its way.
	trigger(t, sandbox, credentials)
	awaitAlert(t, sandbox, credentials)
	for _, alert := range alertsOf(t, sandbox) {
		t.Expect(strings.Contains(alert.Spec.Fields["fd.name"], "decoy"), "no alert for ordinary work", "%s: %v", alert.Spec.Rule, alert.Spec.Fields)
	}
}
