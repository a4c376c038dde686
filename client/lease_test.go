package client_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestLeaseIsRenewedUntilCloseLiftsIt(t *testing.T) {
	stand, c := start(t)
	for name, opts := range map[string]client.ClaimOptions{"a-leased": {Lease: 3 * time.Second}, "b-default": {}, "c-fixed": {TTL: time.Hour}, "d-kept": {Lease: client.NoLease}} {
		opts.Namespace, opts.Pool, opts.Name = stand.Namespace, "pool", name
		must(c.Claim(t.Context(), opts))
	}
	list := func() []client.Info { return must(c.List(t.Context(), client.ListOptions{Namespace: stand.Namespace})) }
	first := list()
	left := first[1].LeasedUntil.Sub(first[1].Created)
	if left.Round(time.Minute) != 10*time.Minute || !first[1].Expires.IsZero() || !first[3].LeasedUntil.IsZero() || first[0].State != "ready" {
		t.Errorf("got %+v", first)
	}
	if policy := stand.Claims(t)[2].Spec.Lifecycle.ShutdownPolicy; policy != extensions.ShutdownDelete {
		t.Errorf("with a TTL, the shutdownPolicy is %q", policy)
	}

	const theirs = `{"spec":{"lifecycle":{"shutdownTime":"2099-01-01T00:00:00Z"}}}`
	check(t, cluster.Client.Patch(t.Context(), &stand.Claims(t)[0], kubeclient.RawPatch(types.MergePatchType, []byte(theirs))))
	before := list()[0].LeasedUntil
	testenv.Eventually(t, func() error {
		if !list()[0].LeasedUntil.After(before.Add(time.Second)) {
			return errors.New("the lease has not been renewed")
		}
		return nil
	})
	c.Close()
	last := list()
	if !last[0].LeasedUntil.IsZero() || !last[1].LeasedUntil.IsZero() || !last[2].Expires.Equal(first[2].Expires) || last[2].Expires.IsZero() {
		t.Errorf("after Close: %+v", last)
	}
	if last[0].Expires.Year() != 2099 {
		t.Errorf("someone else's shutdownTime has become %v", last[0].Expires)
	}
}

func TestAFailedAccessReviewIsAnError(t *testing.T) {
	stand, c := start(t)
	stand.Mux.HandleFunc("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	})
	_, err := c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool"})
	if err == nil || !strings.Contains(err.Error(), "lease") || len(stand.Claims(t)) != 0 {
		t.Errorf("got %v, and claims %v", err, stand.Claims(t))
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
	if until, leased := stand.Claims(t)[0].Annotations[api.AnnotationLeaseUntil]; leased {
		t.Errorf("it is leased until %s", until)
	}
	_, err := c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool", Lease: time.Hour})
	if err == nil || !strings.Contains(err.Error(), "takes patch on sandboxclaims") {
		t.Errorf("asking for a lease: got %v", err)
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
