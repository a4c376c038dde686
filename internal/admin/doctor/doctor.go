// Package doctor checks an installation of Paddock, and says how to fix what is wrong.
package doctor

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

// Options say which cluster to examine, and how.
type Options struct {
	Kube   client.Client
	Config *rest.Config
	SDK    *sdk.Client
	// Router says how to reach the router. Its Namespace is also used as the namespace that Paddock is installed in.
	Router  routerconn.Options
	NoProbe bool
	// MaxNodes limits how many nodes get a test sandbox. Timeout applies to each of those sandboxes separately.
	MaxNodes int
	Timeout  time.Duration
	// Found, if set, is called with each finding as soon as it is made.
	Found func(Finding)
}

// exam is the state of one run of doctor. Earlier checks store in it what later checks need.
type exam struct {
	Options
	report Report
	// check is the name of the check that is running.
	check string

	settings *release.Settings
	// nodes are those on which a sandbox can start, by name.
	nodes map[string]corev1.Node
	// probeNamespace is empty until it has been created.
	probeNamespace string
	// defaultNodes are the nodes that can run sandboxes of the default runtime. probes are the test sandboxes that
	// started and were inspected.
	defaultNodes []corev1.Node
	probes       []*probe
	// socketLB is true if Cilium translates Service addresses in the node's sockets, which gVisor and Kata do not use.
	socketLB bool
}

type check struct {
	name string
	// obstacle, if set, says why the check cannot run, or returns "".
	obstacle func(*exam) string
	// run performs the check. It returns a success message, which is reported only if the check added no findings.
	run func(*exam, context.Context) (string, error)
}

var checks = []check{
	{"crds", nil, (*exam).checkCRDs},
	{"components", nil, (*exam).checkComponents},
	{"installer", nil, (*exam).checkInstaller},
	{"runtimes", needsRelease, (*exam).checkRuntimes},
	{"profiles", needsRelease, (*exam).checkProfiles},
	{"files", needsRelease, (*exam).checkFiles},
	{"sleep", needsRelease, (*exam).checkSleep},
	{"detection", needsRelease, (*exam).checkDetection},
	{"admission", needsRelease, (*exam).checkAdmission},
	{"cilium", needsRelease, (*exam).checkCilium},
	{"claim", needsProbes, (*exam).checkClaim},
	{"savable", needsProbe, (*exam).checkSavable},
	{"kernel", needsProbe, (*exam).checkKernel},
	{"seccomp", needsProbe, (*exam).checkSeccomp},
	{"token", needsProbe, (*exam).checkToken},
	{"fence", needsProbe, (*exam).checkFence},
	{"ports", needsProbe, (*exam).checkPortRanges},
	{"limits", needsProbe, (*exam).checkLimits},
	{"router", needsProbe, (*exam).checkRouter},
	{"access", nil, (*exam).checkAccess},
	// This runs after the claim check has created a namespace, to catch the network policies that a policy engine adds
	// to each new namespace.
	{"policies", needsRelease, (*exam).checkPolicies},
	{"secrets", needsRelease, (*exam).checkSecrets},
	{"pools", needsRelease, (*exam).checkPools},
	{"tenants", nil, (*exam).checkTenants},
	{"argocd", nil, (*exam).checkArgoCD},
}

func needsRelease(e *exam) string {
	if e.settings == nil {
		return "The controller was not found."
	}
	return ""
}

func needsProbes(e *exam) string {
	if e.NoProbe {
		return "The checks from inside a sandbox are turned off."
	}
	return needsRelease(e)
}

func needsProbe(e *exam) string {
	if len(e.probes) == 0 {
		return "No sandbox was looked at."
	}
	return ""
}

// Examine runs every check. It fails only if it cannot talk to the cluster at all.
func Examine(ctx context.Context, options Options) (Report, error) {
	if err := options.Kube.List(ctx, &corev1.NamespaceList{}, client.Limit(1)); err != nil {
		return Report{}, fmt.Errorf("doctor needs a cluster, and an administrator's rights in it: %w", err)
	}
	e := &exam{Options: options, nodes: map[string]corev1.Node{}, report: Report{SchemaVersion: 1, Healthy: true}}
	for _, c := range checks {
		if ctx.Err() == nil {
			e.run(ctx, c)
		}
	}
	e.removeProbe(context.WithoutCancel(ctx))
	return e.report, nil
}

func (e *exam) run(ctx context.Context, c check) {
	e.check = c.name
	if c.obstacle != nil {
		if obstacle := c.obstacle(e); obstacle != "" {
			e.add(Skipped, obstacle, "")
			return
		}
	}
	before := len(e.report.Findings)
	switch inOrder, err := c.run(e, ctx); {
	case ctx.Err() != nil:
	case err != nil:
		e.add(Failed, "The check could not run: "+err.Error(), "Mend any failure above, and run doctor with an administrator's rights.")
	case len(e.report.Findings) == before:
		e.add(OK, inOrder, "")
	}
}
