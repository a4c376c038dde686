// Package doctor checks an installation of Paddock, and says how to mend what is wrong.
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
	// Router's namespace is the release's.
	Router  routerconn.Options
	NoProbe bool
	// MaxNodes limits the nodes that get a sandbox, and Timeout is for each of those.
	MaxNodes int
	Timeout  time.Duration
	// Found, if set, hears of each finding as it is made.
	Found func(Finding)
}

// exam is one run. Earlier checks leave in it what later ones need.
type exam struct {
	Options
	report Report
	// check names the one that is running.
	check string

	settings *release.Settings
	// nodes are those on which a sandbox can start, by name.
	nodes map[string]corev1.Node
	// probeNamespace is empty until it has been created.
	probeNamespace string
	// defaultNodes take sandboxes of the default runtime, and probes are the sandboxes that were looked at.
	defaultNodes []corev1.Node
	probes       []*probe
	// socketLB says that Cilium translates Services' addresses where sandboxes can't use it.
	socketLB bool
}

type check struct {
	name string
	// obstacle, if set, says why the check cannot run, or returns "".
	obstacle func(*exam) string
	// run returns what it found in order, for when it reports nothing else.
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
	{"claim", needsLeave, (*exam).checkClaim},
	{"savable", needsProbe, (*exam).checkSavable},
	{"kernel", needsProbe, (*exam).checkKernel},
	{"seccomp", needsProbe, (*exam).checkSeccomp},
	{"token", needsProbe, (*exam).checkToken},
	{"fence", needsProbe, (*exam).checkFence},
	{"ports", needsProbe, (*exam).checkPortRanges},
	{"limits", needsProbe, (*exam).checkLimits},
	{"router", needsProbe, (*exam).checkRouter},
	{"access", nil, (*exam).checkAccess},
	// After the claim, to catch what a policy engine adds to each new namespace.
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

func needsLeave(e *exam) string {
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
