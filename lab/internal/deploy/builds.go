package deploy

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

const registryObjects = "lab-registry"

// buildValues returns the chart values that turn image builds on, and creates the Secret and ConfigMap that they name.
func buildValues(ctx context.Context, lab *instance.Lab, source string) ([]string, error) {
	// With --commit, the chart may be too old to have a builder, and its schema would refuse these values.
	if _, err := os.Stat(filepath.Join(source, chart, "charts", "builder")); err != nil {
		return nil, nil
	}
	values := []string{
		"global.builds.registry=" + node.RegistryHost + "/" + node.BuildsPath, "builder.secretName=" + registryObjects, "builder.caConfigMap=" + registryObjects,
	}
	return values, errors.Join(
		createInRelease(ctx, lab, "configmap", registryObjects, "--from-file=ca.crt="+lab.Node.CertificateFile()),
		createInRelease(ctx, lab, "secret", "docker-registry", registryObjects,
			"--docker-server="+node.RegistryHost, "--docker-username="+node.RegistryUser, "--docker-password="+node.RegistryPassword),
	)
}
