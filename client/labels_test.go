package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func namesOf(infos []client.Info) (names string) {
	for _, info := range infos {
		names += info.Name + " "
	}
	return strings.TrimSpace(names)
}

func TestReleaseManyTakesWhatListShowsAndNothingElse(t *testing.T) {
	stand, c := start(t)
	w := &world{t: t, namespace: stand.Namespace}
	for name, labels := range map[string]map[string]string{"a": {"job": "eval"}, "b": {"job": "build"}, "c": nil} {
		must(c.Claim(t.Context(), client.ClaimOptions{Namespace: w.namespace, Pool: "pool", Name: name, Labels: labels}))
	}
	bare, spare := w.newSandbox("bare"), w.newSandbox("spare")
	bare.Labels, spare.Labels = map[string]string{"job": "eval"}, map[string]string{"job": "eval"}
	spare.OwnerReferences = []metav1.OwnerReference{{APIVersion: extensions.GroupVersion.String(), Kind: "SandboxWarmPool", Name: "p", UID: "1", Controller: new(true)}}
	check(t, errors.Join(cluster.Client.Create(t.Context(), bare), cluster.Client.Create(t.Context(), spare)))

	for _, opts := range []client.ReleaseOptions{{}, {Selector: " "}, {Selector: "job=eval", All: true}, {Selector: "job in"}} {
		opts.Namespace = w.namespace
		if released, err := c.ReleaseMany(t.Context(), opts); err == nil || len(released) > 0 {
			t.Fatalf("%+v released %v, with %v", opts, released, err)
		}
	}
	for _, step := range [][2]string{{"job=eval", "a bare"}, {"job=eval", ""}, {"!job", "c"}, {"", "b"}} {
		listed := must(c.List(t.Context(), client.ListOptions{Namespace: w.namespace, Selector: step[0]}))
		released := must(c.ReleaseMany(t.Context(), client.ReleaseOptions{Namespace: w.namespace, Selector: step[0], All: step[0] == ""}))
		if namesOf(listed) != step[1] || namesOf(released) != step[1] {
			t.Errorf("%q listed %q, and released %q", step[0], namesOf(listed), namesOf(released))
		}
	}
	w.await(&extensions.SandboxClaimList{}, 0)
	w.await(&agents.SandboxList{}, 1)
}

func TestTheClientRoleCannotPassForAnotherCreator(t *testing.T) {
	check(t, cluster.InstallFromChart("paddock", "charts/controller/templates/creator.yaml", "templates/client-role.yaml"))
	stand, admin := start(t)
	check(t, cluster.Client.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "ann"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "ann"}},
		RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "agent-sandbox-router-client"},
	}))
	config := must(cluster.Env.AddUser(envtest.User{Name: "ann"}, nil)).Config()
	ann := must(kube.New(config, kube.Options{Scheme: scheme.New()}))
	claimAs := func(creator string) *extensions.SandboxClaim {
		claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{
			Namespace: stand.Namespace, Name: "theirs", Annotations: map[string]string{api.AnnotationCreator: creator},
		}}
		claim.Spec.WarmPoolRef.Name = "pool"
		return claim
	}
	refused := func(err error) bool {
		return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "your own user name")
	}
	testenv.Eventually(t, func() error {
		if err := ann.Create(t.Context(), claimAs("bob"), kube.DryRunAll); !refused(err) {
			return fmt.Errorf("a claim in another's name gave %w", err)
		}
		return nil
	})
	check(t, cluster.Client.Create(t.Context(), claimAs("bob"))) // An operator restores a backup.
	for _, value := range []string{`"ann"`, `"eve"`, "null"} {
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%s}}}`, api.AnnotationCreator, value)
		if err := ann.Patch(t.Context(), claimAs(""), kube.RawPatch(types.MergePatchType, patch)); !refused(err) {
			t.Errorf("changing the creator to %s gave %v", value, err)
		}
	}
	check(t, ann.Patch(t.Context(), claimAs(""), kube.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`))))

	c := must(client.New(client.Options{Config: config, RouterURL: stand.Router.URL}))
	defer c.Close()
	labels := map[string]string{"example.com/job": "eval"}
	must(c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: "pool", Name: "hers", Labels: labels}))
	if got := must(admin.List(t.Context(), client.ListOptions{Namespace: stand.Namespace})); got[0].Creator != "ann" || got[1].Creator != "bob" || !maps.Equal(got[0].Labels, labels) {
		t.Errorf("got %+v", got)
	}

	// The role may not delete a bare Sandbox, which must not save the claims.
	check(t, cluster.Client.Create(t.Context(), (&world{namespace: stand.Namespace}).newSandbox("bare")))
	released, err := c.ReleaseMany(t.Context(), client.ReleaseOptions{Namespace: stand.Namespace, All: true})
	if namesOf(released) != "hers theirs" || !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "release bare") {
		t.Errorf("released %q, with %v", namesOf(released), err)
	}
}

func TestForksInheritTheTTLAndNoLabels(t *testing.T) {
	for name, c := range map[string]struct {
		claimed     bool
		asked, want time.Duration
	}{"a claim": {true, 0, time.Hour}, "a Sandbox": {false, 0, time.Hour}, "another TTL": {true, time.Minute, time.Minute}, "none": {false, client.NoTTL, 0}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			source := w.object()
			source.Labels, source.Spec.ShutdownTime = map[string]string{"role": "source"}, new(metav1.NewTime(source.CreationTimestamp.Add(time.Hour)))
			check(t, cluster.Client.Update(t.Context(), source))
			w.report(ready)
			attached := must(w.client.Attach(t.Context(), client.AttachOptions{Namespace: w.namespace, Name: "source"}))
			ctx, cancel := context.WithCancel(t.Context())
			opts := client.ForkOptions{TTL: c.asked, Labels: map[string]string{"job": "eval"}}
			fork := begin(t, func(context.Context) ([]*client.Sandbox, error) { return attached.ForkWith(ctx, opts, 1) })
			w.settleSnapshot("True", api.ReasonSaved, c.claimed)
			var got []client.Info
			testenv.Eventually(t, func() error {
				if got = must(w.client.List(t.Context(), client.ListOptions{Namespace: w.namespace, Selector: "job=eval,!role"})); len(got) != 1 {
					return fmt.Errorf("the forks are %+v", got)
				}
				return nil
			})
			if ttl := max(got[0].Expires.Sub(got[0].Created), 0); (ttl-c.want).Abs() > 20*time.Second || got[0].Creator == "" {
				t.Errorf("got %+v", got[0])
			}
			cancel()
			_, _ = fork()
		})
	}
}
