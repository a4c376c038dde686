package client_test

import (
	"errors"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testenv"
)

func TestLeaseIsRenewedUntilCloseLiftsIt(t *testing.T) {
	stand, c := start(t)
	for name, opts := range map[string]client.ClaimOptions{"a-leased": {Lease: 3 * time.Second}, "b-default": {}, "c-fixed": {TTL: time.Hour}, "d-kept": {Lease: client.NoLease}} {
		opts.Namespace, opts.Pool, opts.Name = stand.Namespace, "pool", name
		must(c.Claim(t.Context(), opts))
	}
	list := func() []client.Info { return must(c.List(t.Context(), client.ListOptions{Namespace: stand.Namespace})) }
	first := list()
	if left := first[1].Expires.Sub(first[1].Created); left.Round(time.Minute) != 10*time.Minute || !first[3].Expires.IsZero() || first[0].State != "ready" {
		t.Errorf("got %+v", first)
	}
	if policy := stand.Claims(t)[0].Spec.Lifecycle.ShutdownPolicy; policy != extensions.ShutdownDelete {
		t.Errorf("the shutdownPolicy is %q", policy)
	}
	testenv.Eventually(t, func() error {
		if !list()[0].Expires.After(first[0].Expires.Add(time.Second)) {
			return errors.New("the lease has not been renewed")
		}
		return nil
	})
	c.Close()
	if last := list(); !last[0].Expires.IsZero() || !last[1].Expires.IsZero() || !last[2].Expires.Equal(first[2].Expires) || last[2].Expires.IsZero() {
		t.Errorf("after Close: %+v", last)
	}
}

func TestCallerWhoCannotRenewGetsNoLease(t *testing.T) {
	stand, _ := start(t)
	named := metav1.ObjectMeta{Namespace: stand.Namespace, Name: "claimer"}
	rule := rbacv1.PolicyRule{APIGroups: []string{extensions.GroupVersion.Group}, Resources: []string{"sandboxclaims"}, Verbs: []string{"create", "get", "watch", "delete"}}
	check(t, cluster.Client.Create(t.Context(), &rbacv1.Role{ObjectMeta: named, Rules: []rbacv1.PolicyRule{rule}}))
	check(t, cluster.Client.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: named.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: named.Name}},
	}))
	c := must(client.New(client.Options{Config: must(cluster.Env.AddUser(envtest.User{Name: named.Name}, nil)).Config(), RouterURL: stand.Router.URL}))
	defer c.Close()
	testenv.Eventually(t, func() error {
		_, err := c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool"})
		return err
	})
	if lifecycle := stand.Claims(t)[0].Spec.Lifecycle; lifecycle != nil {
		t.Errorf("got %+v", lifecycle)
	}
}

func TestReleaseSparesALaterClaimOfTheSameName(t *testing.T) {
	stand, c := start(t)
	opts := client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool", Name: "box"}
	first, attached := must(c.Claim(t.Context(), opts)), must(c.Attach(t.Context(), client.AttachOptions{Namespace: stand.Namespace, Name: "box"}))
	check(t, first.Release(t.Context()))
	must(c.Claim(t.Context(), opts))
	if check(t, errors.Join(first.Release(t.Context()), attached.Release(t.Context()))); len(stand.Claims(t)) != 1 {
		t.Error("the later claim is gone")
	}
}
