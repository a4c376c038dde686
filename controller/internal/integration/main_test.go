// Package integration tests the whole controller on a real API server, under the chart's RBAC.
//
// Tests that call shared run in parallel against one controller. Tests that call
// exclusive run first, one at a time, and start the replicas they need.
package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	release       = "paddock-release"
	egressAddress = "10.0.0.53"
)

var (
	showLog = flag.Bool("controller-log", false, "print the controller's log")

	ctx          = context.Background()
	cluster      *testenv.Cluster
	admin        client.WithWatch
	asController *rest.Config
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the number of processors is too low a default.
	_ = flag.Set("test.parallel", "16")
	flag.Parse()
	if !*showLog {
		klog.SetLogger(logr.Discard())
	}
	log.SetLogger(klog.Background())
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// OpenShift has this on. It asks for more rights of whoever sets an object's owner.
	if cluster, err = testenv.Launch("OwnerReferencesPermissionEnforcement"); err != nil {
		return err
	}
	defer cluster.Stop()
	admin = cluster.Client
	user, err := cluster.Env.AddUser(envtest.User{Name: "system:serviceaccount:" + release + ":paddock-controller"}, cluster.Config)
	if err != nil {
		return err
	}
	asController = user.Config()
	running, stop := context.WithCancel(ctx)
	defer stop()
	if err := errors.Join(
		cluster.RunControllers("garbage-collector-controller", "persistentvolumeclaim-protection-controller"),
		admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: release}}),
		cluster.InstallFromChart(release, "charts/controller/templates/rbac.yaml", "charts/controller/templates/authority.yaml",
			"charts/controller/templates/admission.yaml", "charts/isolation/templates/runtimeclasses.yaml"),
		admin.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: release, Name: egresswire.ServiceName},
			Spec:       corev1.ServiceSpec{ClusterIP: egressAddress, Ports: []corev1.ServicePort{{Port: egresswire.ProxyPort}}},
		}),
		runKubelet(running),
	); err != nil {
		return err
	}
	defer stopShared()
	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	if denial := denied.Load(); denial != nil {
		err = fmt.Errorf("the chart's RBAC lacks a permission: %s", *denial)
	}
	return err
}
