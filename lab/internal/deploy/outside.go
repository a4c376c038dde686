package deploy

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const outsideConfigMap = "outside-authority"

// outsideValues returns the chart value that makes egress trust the CA of the lab's simulated internet, and creates the
// ConfigMap that it names.
func outsideValues(ctx context.Context, lab *instance.Lab, source string) ([]string, error) {
	// With --commit, the chart may be too old to have this value, and its schema would refuse it.
	defaults, err := os.ReadFile(filepath.Join(source, chart, "values.yaml"))
	if err != nil || !strings.Contains(string(defaults), "caConfigMap:") {
		return nil, err
	}
	err = createInRelease(ctx, lab, "configmap", outsideConfigMap, "--from-file=ca.crt="+lab.Node.Outside().AuthorityFile())
	return []string{"egress.upstream.caConfigMap=" + outsideConfigMap}, err
}

// createInRelease runs `kubectl create` in the release's namespace, which it creates first. An object that already
// exists is left unchanged.
func createInRelease(ctx context.Context, lab *instance.Lab, object ...string) error {
	for _, args := range [][]string{{"namespace", releaseNamespace}, object} {
		create := lab.Tool(ctx, "kubectl", append([]string{"create", "--namespace", releaseNamespace}, args...)...)
		if err := run.Quiet(create); err != nil && !strings.Contains(err.Error(), "already exists") {
			return err
		}
	}
	return nil
}
