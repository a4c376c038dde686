package deploy

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

// kwokModule is pinned in lab/programs/kwok.
const kwokModule = "sigs.k8s.io/kwok"

// kwokStages make nodes and pods Ready at once, and delete pods at once.
var kwokStages = []string{
	"node/fast/node-initialize", "node/heartbeat-with-lease/node-heartbeat-with-lease",
	"pod/fast/pod-ready", "pod/fast/pod-complete", "pod/fast/pod-delete",
}

//go:embed simulated.yaml
var simulatedManifests string

// SimulatedNodes makes sure that the lab has at least count nodes whose pods exist only in the API.
func SimulatedNodes(ctx context.Context, lab *instance.Lab, count int) error {
	run.Progress("building kwok and adding %d simulated nodes", count)
	pin := filepath.Join(lab.Checkout, "lab", "programs", "kwok")
	spec, err := compiler(lab, pin).Program(ctx, kwokModule+"/cmd/kwok")
	if err != nil {
		return err
	}
	source, err := moduleDir(ctx, pin, kwokModule)
	if err != nil {
		return err
	}
	for _, stage := range kwokStages {
		content, err := os.ReadFile(filepath.Join(source, "kustomize", "stage", stage+".yaml"))
		if err != nil {
			return err
		}
		path := "/" + filepath.Base(stage) + ".yaml"
		spec.Files[path] = image.Executable(content)
		spec.Config.Entrypoint = append(spec.Config.Entrypoint, "--config="+path)
	}
	tag, err := loadPart(ctx, lab, registry+"/kwok", spec, "lab")
	if err != nil {
		return err
	}

	var manifests strings.Builder
	if err := template.Must(template.New("").Parse(simulatedManifests)).Execute(&manifests, struct {
		Image string
		Count int
	}{registry + "/kwok:" + tag, count}); err != nil {
		return err
	}
	apply := lab.Tool(ctx, "kubectl", "apply", "--filename=-")
	apply.Stdin = strings.NewReader(manifests.String())
	if err := run.Quiet(apply); err != nil {
		return err
	}
	if err := run.Quiet(lab.Tool(ctx, "kubectl", "wait", "nodes", "--selector=type=kwok", "--for=condition=Ready", "--timeout", waitTimeout)); err != nil {
		return withPods(ctx, lab, err)
	}
	return nil
}
