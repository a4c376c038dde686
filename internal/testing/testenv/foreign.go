package testenv

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Foreign is where another project's Go module keeps its CRDs. Nothing of the module is built.
type Foreign struct {
	module string
	files  []string
}

// The projects whose kinds Paddock writes or reads.
var (
	ArgoCD = Foreign{"github.com/argoproj/argo-cd/v2@v2.14.21",
		[]string{"manifests/crds/application-crd.yaml", "manifests/crds/applicationset-crd.yaml"}}
	Cilium = Foreign{"github.com/cilium/cilium", []string{
		"pkg/k8s/apis/cilium.io/client/crds/v2/ciliumnetworkpolicies.yaml", "pkg/k8s/apis/cilium.io/client/crds/v2/ciliumclusterwidenetworkpolicies.yaml"}}
	GatewayAPI = Foreign{"sigs.k8s.io/gateway-api@v1.6.3",
		[]string{"config/crd/standard/gateway.networking.k8s.io_httproutes.yaml", "config/crd/standard/gateway.networking.k8s.io_backendtlspolicies.yaml"}}
	PrometheusOperator = Foreign{"github.com/prometheus-operator/prometheus-operator@v0.92.1", []string{
		"example/prometheus-operator-crd/monitoring.coreos.com_servicemonitors.yaml", "example/prometheus-operator-crd/monitoring.coreos.com_prometheusrules.yaml"}}
)

// InstallCRDs makes the API server serve those projects' kinds.
func (c *Cluster) InstallCRDs(projects ...Foreign) error {
	options := envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: 2 * time.Minute}
	for _, project := range projects {
		download := exec.Command("go", "mod", "download", "-json", project.module)
		download.Dir, download.Stderr = Root(), os.Stderr
		output, err := download.Output()
		var module struct{ Dir string }
		if err := errors.Join(err, json.Unmarshal(output, &module)); err != nil {
			return fmt.Errorf("download %s: %w\n%s", project.module, err, output)
		}
		for _, file := range project.files {
			options.Paths = append(options.Paths, filepath.Join(module.Dir, file))
		}
	}
	_, err := envtest.InstallCRDs(c.Config, options)
	return err
}
