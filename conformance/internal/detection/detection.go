// Package detection checks that hostile behaviour raises an alert, that ordinary work raises none, and that the
// policy's response to an alert is carried out.
package detection

import (
	_ "embed"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

// Profile holds the detection cases.
var Profile = suite.Profile{Name: "detection", Cases: slices.Concat(responseCases, ruleCases)}

var (
	//go:embed trigger.py
	triggerSource string
	//go:embed ordinary.py
	ordinarySource string
)

const (
	credentials = "Sandbox reads credentials"
	miner       = "Sandbox runs a crypto miner"

	fixWatch = "Read the log of the sandbox's paddock-node pod, and check node.runscDir, node.runscRoot and node.detection.rules."
	fixFalco = "Check that Falco has the values of falco-rules/chart, and look at paddock_node_falco_messages_total."
)

var (
	needsWatch = slices.Concat(fixture.NeedsGuest, []cluster.Feature{cluster.GVisorWatch})
	needsFalco = slices.Concat(fixture.NeedsGuest, []cluster.Feature{cluster.Falco, cluster.FalcoIntake})
)

// claimAll returns a cold Python sandbox for each name.
func claimAll(t *suite.T, names ...string) (sandboxes []*sdk.Sandbox) {
	pool := fixture.Fill(t, fixture.GuestTemplate(t, t.Options.Images.Python), 0)
	for _, name := range names {
		t.Create(fixture.Claim(pool, name))
	}
	for _, name := range names {
		claim := fixture.Claim(pool, name)
		fixture.AwaitReady(t, claim)
		sandboxes = append(sandboxes, fixture.Attach(t, claim))
	}
	return sandboxes
}

func trigger(t *suite.T, sandbox *sdk.Sandbox, rule string) {
	fixture.Run(t, sandbox, "python3", "-c", triggerSource, rule)
}

// triggerLast triggers a rule whose response may stop the pod. It ignores errors, because the command may never return
// a result.
func triggerLast(t *suite.T, sandbox *sdk.Sandbox, rule string) {
	_, _ = sandbox.Exec(t.Ctx, sdk.Command{Args: []string{"python3", "-c", triggerSource, rule}})
}

func alertsOf(t *suite.T, sandbox *sdk.Sandbox) []v1alpha1.SandboxAlert {
	var list v1alpha1.SandboxAlertList
	t.Must(t.Kube.List(t.Ctx, &list, client.InNamespace(sandbox.Namespace())), "list the alerts")
	return slices.DeleteFunc(list.Items, func(alert v1alpha1.SandboxAlert) bool { return alert.Spec.SandboxName != sandbox.Name() })
}

// awaitAlert returns a rule's alert once the controller has recorded its response.
func awaitAlert(t *suite.T, sandbox *sdk.Sandbox, rule string) (found *v1alpha1.SandboxAlert) {
	t.Eventually(fmt.Sprintf("the alert %q for the sandbox %s", rule, sandbox.Name()), func() error {
		var others []string
		for _, alert := range alertsOf(t, sandbox) {
			if alert.Spec.Rule == rule && alert.Status.Response != "" {
				found = &alert
				return nil
			}
			others = append(others, alert.Spec.Rule)
		}
		return fmt.Errorf("it has %q", others)
	})
	return found
}
