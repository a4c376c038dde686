package durability

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const fixRelease = "Check that the controller, the router and this suite are of one release."

var claimCases = []suite.Case{{
	Name:      "lapsed-lease-sleeps",
	Behaviour: "A lease leaves the claim's shutdownTime alone. When its client is cut off, the sandbox sleeps with its files and is not deleted.",
	Needs:     needsSaving,
	Fix:       fixture.FixSaving,
	Run:       lapsedLeaseSleeps,
}, {
	Name:      "stale-handle-is-refused",
	Behaviour: "The handle of a deleted claim gives ErrGone, and runs nothing in a new claim of the same name.",
	Needs:     fixture.NeedsGuest,
	Fix:       fixRelease,
	Run:       staleHandleIsRefused,
}, {
	Name:      "claim-keeps-policy",
	Behaviour: "A claim whose template is deleted keeps that template's policy, and does not expire by the namespace's default.",
	Needs:     []cluster.Feature{cluster.Paddock},
	Fix:       fixRelease,
	Run:       claimKeepsPolicy,
}}

// link is a client's connection to the API server, which a case can cut.
type link struct {
	next http.RoundTripper
	cut  *atomic.Bool
}

func (l link) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.cut.Load() {
		return nil, errors.New("the client is cut off")
	}
	return l.next.RoundTrip(req)
}

func lapsedLeaseSleeps(t *suite.T) {
	var cut atomic.Bool
	config := rest.CopyConfig(t.Cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return link{next, &cut} })
	laptop, err := sdk.New(sdk.Options{Config: config, RouterURL: t.Cluster.RouterURL, RouterNamespace: t.Cluster.SystemNamespace})
	t.Must(err, "connect a second client")
	context.AfterFunc(t.Ctx, laptop.Close)

	_, template := setUp(t, filesLevel)
	pool := fixture.Fill(t, template, 0)
	leased, err := laptop.Claim(t.Ctx, sdk.ClaimOptions{Namespace: pool.Namespace, Pool: pool.Name, Lease: 3 * time.Second})
	t.Must(err, "claim a sandbox with a lease")
	claim := fixture.ClaimOf(leased)
	b := &box{Sandbox: fixture.Attach(t, claim)}
	b.tree = b.listTree(t, "make")

	shutdown := time.Now().Add(24 * time.Hour).Truncate(time.Second)
	t.Patch(claim, `{"spec":{"lifecycle":{"shutdownTime":%q}}}`, shutdown.UTC().Format(time.RFC3339))
	before := claim.Annotations[api.AnnotationLeaseUntil]
	t.Await(claim, "have its lease renewed", func() bool { return claim.Annotations[api.AnnotationLeaseUntil] != before })
	lifecycle := claim.Spec.Lifecycle
	t.Expect(lifecycle != nil && lifecycle.ShutdownTime.Equal(&metav1.Time{Time: shutdown}),
		"the renewal to leave the shutdownTime at "+shutdown.String(), "%+v", lifecycle)

	cut.Store(true)
	fixture.AwaitAsleep(t, fixture.ObjectOf(b.Sandbox))
	b.expectIntact(t)
}

func staleHandleIsRefused(t *suite.T) {
	pool := fixture.Fill(t, fixture.GuestTemplate(t, t.Options.Images.Busybox), 0)
	first := fixture.Claim(pool, "claim")
	object := fixture.Acquire(t, first)
	stale := fixture.Attach(t, first)
	fixture.Run(t, stale, "true")
	t.Delete(first)
	t.AwaitGone(first, object, fixture.PodOf(t, object))

	second := fixture.Claim(pool, "claim")
	fixture.Acquire(t, second)
	fresh := fixture.Attach(t, second)
	_, err := stale.Exec(t.Ctx, sdk.Command{Args: []string{"touch", "misplaced"}})
	t.Expect(errors.Is(err, sdk.ErrGone), "the old handle to give ErrGone", "%v", err)
	misplaced := fixture.Exec(t, fresh, "test", "-e", "misplaced").ExitCode == 0
	t.Expect(!misplaced, "the old handle's command not to run in the new sandbox", "it ran there")
}

func claimKeepsPolicy(t *suite.T) {
	t.Patch(fixture.DefaultPolicy(t, ""), `{"spec":{"maxLifetime":"1s"}}`)
	lasting := &v1alpha1.SandboxPolicy{ObjectMeta: fixture.Named(t, "lasting")}
	t.Create(lasting)
	template := fixture.Template(t, fixture.Idle(t))
	template.Annotations = map[string]string{api.AnnotationPolicy: lasting.Name}
	claim := fixture.Claim(fixture.Fill(t, template, 0), "claim")
	fixture.Acquire(t, claim)

	t.Delete(template)
	t.AwaitGone(template)
	// Edit the claim, so that the controller reconciles it again.
	t.Patch(claim, `{"metadata":{"annotations":{"example.com/note":"edited"}}}`)
	fixture.ExpectAllAlong(t, 5*time.Second, "the claim to stay Ready without its template", func() error {
		t.Get(claim)
		if ready := fixture.Condition(claim, api.ConditionReady); ready.Status != metav1.ConditionTrue {
			return fmt.Errorf("%s: %s", ready.Reason, ready.Message)
		}
		return nil
	})
	// Check that the policy that applied when the claim was bound still applies.
	t.Patch(lasting, `{"spec":{"maxLifetime":"1s"}}`)
	fixture.AwaitNotReady(t, claim, api.ReasonClaimExpired)
}
