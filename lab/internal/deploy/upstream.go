package deploy

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// upstreamModule is pinned in lab/programs/agent-sandbox.
const upstreamModule = "sigs.k8s.io/agent-sandbox"

// upstreamParts lists agent-sandbox's Deployments, with the paths of their main packages and kustomizations in
// upstreamModule.
var upstreamParts = []struct{ deployment, main, manifests string }{
	{"agent-sandbox-controller", "cmd/agent-sandbox-controller", "k8s"},
	{"sandbox-router", "sandbox-router/cmd", "sandbox-router/deploy"},
}

var imageLine = regexp.MustCompile(`(?m)^([ -]+image:) \S+$`)

// Upstream installs agent-sandbox from its own manifests. It also loads Paddock's images, so that a migration to
// Paddock can be tested.
func Upstream(ctx context.Context, lab *instance.Lab) error {
	if run.Quiet(lab.Tool(ctx, "helm", "status", "paddock", "--namespace", releaseNamespace)) == nil {
		return errors.New("this lab runs Paddock, and two controllers would fight; take it down or pick another --name")
	}
	if _, err := LoadParts(ctx, lab, lab.Checkout); err != nil {
		return err
	}
	pin := filepath.Join(lab.Checkout, "lab", "programs", "agent-sandbox")
	compiler := compiler(lab, pin)
	for _, part := range upstreamParts {
		run.Progress("building and installing %s", part.deployment)
		spec, err := compiler.Program(ctx, upstreamModule+"/"+part.main)
		if err != nil {
			return err
		}
		repository := registry + "/upstream/" + part.deployment
		tag, err := loadPart(ctx, lab, repository, spec, "lab")
		if err != nil {
			return fmt.Errorf("load %s: %w", part.deployment, err)
		}
		if err := applyUpstream(ctx, lab, pin, part.manifests, repository+":"+tag); err != nil {
			return err
		}
		if err := run.Quiet(lab.Tool(ctx, "kubectl", "rollout", "status", "deployment/"+part.deployment,
			"--namespace", releaseNamespace, "--timeout", waitTimeout)); err != nil {
			return withPods(ctx, lab, err)
		}
	}
	return nil
}

// applyUpstream applies one of upstream's kustomizations, changed only in its image.
func applyUpstream(ctx context.Context, lab *instance.Lab, pin, kustomization, reference string) error {
	source, err := moduleDir(ctx, pin, upstreamModule)
	if err != nil {
		return err
	}
	manifests, err := run.Output(lab.Tool(ctx, "kubectl", "kustomize", filepath.Join(source, kustomization)))
	if err != nil {
		return err
	}
	apply := lab.Tool(ctx, "kubectl", "apply", "--server-side", "--force-conflicts", "--filename=-")
	apply.Stdin = strings.NewReader(imageLine.ReplaceAllString(manifests, "$1 "+reference))
	return run.Quiet(apply)
}

// moduleDir returns the source directory of a module, at the version that the go.mod in the directory pin requires.
func moduleDir(ctx context.Context, pin, module string) (string, error) {
	locate := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module)
	locate.Dir = pin
	dir, err := run.Output(locate)
	return strings.TrimSpace(dir), err
}
