// Package testenv runs a real API server, with Paddock's CRDs, for tests.
package testenv

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

// Cluster is a running API server with RBAC on, and no nodes or controllers.
type Cluster struct {
	// Config and Client act as an administrator, by client certificate.
	Config *rest.Config
	Client client.WithWatch
	Env    *envtest.Environment

	stopControllers func()
}

// Start runs an API server until the test ends.
func Start(t testing.TB) *Cluster {
	t.Helper()
	cluster, err := Launch()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	return cluster
}

// Launch runs an API server, with any further admission plugins, until Stop. Use it in TestMain to share one among
// tests.
func Launch(admissionPlugins ...string) (*Cluster, error) {
	programs, err := programsDir()
	if err != nil {
		return nil, err
	}
	env := &envtest.Environment{
		BinaryAssetsDirectory:    programs,
		CRDDirectoryPaths:        []string{filepath.Join(Root(), "charts/paddock/files/crds")},
		ErrorIfCRDPathMissing:    true,
		CRDInstallOptions:        envtest.CRDInstallOptions{MaxTime: 2 * time.Minute},
		ControlPlaneStartTimeout: 3 * time.Minute,
		ControlPlaneStopTimeout:  time.Minute,
		UseExistingCluster:       new(false),
	}
	// Off by default before Kubernetes 1.35, and then silently dropped from pods.
	env.ControlPlane.GetAPIServer().Configure().Append("feature-gates", "ImageVolume=true")
	for _, plugin := range admissionPlugins {
		env.ControlPlane.GetAPIServer().Configure().Append("enable-admission-plugins", plugin)
	}
	config, err := env.Start()
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	cluster := &Cluster{Config: config, Env: env}
	if cluster.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme.New()}); err != nil {
		cluster.Stop()
		return nil, err
	}
	return cluster, nil
}

// Stop ends the API server and its controllers.
func (c *Cluster) Stop() {
	if c.stopControllers != nil {
		c.stopControllers()
	}
	_ = c.Env.Stop()
}

// Namespace creates an empty namespace and returns its name.
func (c *Cluster) Namespace(t testing.TB) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	if err := c.Client.Create(context.Background(), namespace); err != nil {
		t.Fatal(err)
	}
	return namespace.Name
}

// Root returns the repository's root, seen from the package under test.
func Root() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "charts", "paddock")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// programsDir finds kube-apiserver and etcd, provisioning them on first use.
func programsDir() (string, error) {
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		return dir, nil
	}
	provision := exec.Command("go", "run", "./lab", "provision", "--api-only")
	provision.Dir, provision.Stderr = Root(), os.Stderr
	out, err := provision.Output()
	return strings.TrimSpace(string(out)), err
}
