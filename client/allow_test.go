package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
)

func TestAllowKeepsTheReleasesDefaultsAndLosesNoDomain(t *testing.T) {
	stand, _ := start(t)
	c := must(client.New(client.Options{Config: stand.Config, RouterNamespace: stand.Namespace}))
	allow := func(domain string) error {
		return c.Allow(t.Context(), client.AllowOptions{Namespace: stand.Namespace, Domain: domain})
	}
	if err := allow("a.example.com"); err == nil || !strings.Contains(err.Error(), "create it first") {
		t.Fatalf("with no release to read: %v", err)
	}
	check(t, cluster.Client.Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "paddock-settings"},
		Data:       map[string]string{"clusterDomain": "corp.internal", "defaultPolicy": `{"onAlert":{"response":"Delete"}}`},
	}))

	key := kube.ObjectKey{Namespace: stand.Namespace, Name: v1alpha1.DefaultPolicy}
	go func(ctx context.Context) { // This plays the controller.
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			var policy v1alpha1.SandboxPolicy
			if cluster.Client.Get(ctx, key, &policy) == nil {
				policy.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "True", Reason: "Applied", ObservedGeneration: policy.Generation, LastTransitionTime: policy.CreationTimestamp}}
				_ = cluster.Client.Status().Update(ctx, &policy)
			}
		}
	}(t.Context())
	var group errgroup.Group
	for i := range 6 {
		group.Go(func() error { return allow(fmt.Sprintf("host%d.example.com", i/2)) })
	}
	var policy v1alpha1.SandboxPolicy
	check(t, errors.Join(group.Wait(), cluster.Client.Get(t.Context(), key, &policy)))
	if len(policy.Spec.Egress.Domains) != 3 || policy.Spec.OnAlert.Response != v1alpha1.ResponseDelete {
		t.Errorf("got %+v", policy.Spec)
	}
	if err := allow("https://example.com/path"); err == nil || !strings.Contains(err.Error(), "write only the host name") {
		t.Errorf("a URL gave %v", err)
	}

	git := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "git"}}
	git.Spec.ClusterIP = corev1.ClusterIPNone
	short := "git." + stand.Namespace
	check(t, errors.Join(cluster.Client.Create(t.Context(), git), allow(short+".svc.corp.internal"), allow(short+".svc")))
	for host, want := range map[string]string{short: "write " + short + ".svc for the Service", "no" + short + ".svc": "there is no Service nogit"} {
		if err := allow(host); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", host, err)
		}
	}
	check(t, cluster.Client.Get(t.Context(), key, &policy))
	if egress := policy.Spec.Egress; len(egress.Domains) != 3 || fmt.Sprint(egress.Services) != "[{git "+stand.Namespace+" []}]" {
		t.Errorf("got %+v", egress)
	}
}
