package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const createdBy = "go-client"

// ClaimOptions says which sandbox to claim.
type ClaimOptions struct {
	// Namespace holds the pool. The default is the kubeconfig's namespace, or
	// "default" if the client was given a Config.
	Namespace string
	// Pool names a SandboxWarmPool. If it is empty of spares, the sandbox starts cold.
	Pool string
	// Name is the claim's, by which Attach finds it. The default is a random one.
	Name string
	// Lease is how long the client can be away, having called neither Release nor Close, before the sandbox
	// counts as abandoned. It then sleeps once it is idle, and is deleted if nobody comes back to it, by default
	// for a week. The default is ten minutes, or NoLease for a caller who may not patch claims. For such a
	// caller, any other Lease is an error.
	Lease time.Duration
	// TTL, if set, takes the place of a lease: the sandbox is deleted at that age, in use or not.
	TTL time.Duration
	// Labels go on the claim, for List and ReleaseMany to select by. They do not reach the pod.
	Labels map[string]string
	// Env has variables for every command that the sandbox runs, through any client. They are handed to the running
	// sandbox, so the claim is still warm, and no Kubernetes object holds them. They outlast restarts, sleep and forks.
	// If they cannot be set, Claim releases the sandbox and fails.
	Env map[string]string
	// Network has hosts that this sandbox alone may reach, or may not, and its secrets. The claim fails if its policy does not offer them.
	Network Network
	// Volumes are mounted in the sandbox, which then starts cold. The claim fails if one is missing from its namespace.
	Volumes []VolumeMount
	// Progress, if set, is called whenever the reason for waiting changes.
	Progress func(ClaimStatus)
}

// Claim returns a ready sandbox, which the caller must Release. It waits until
// ctx's deadline, or three minutes if there is none. If it gives up, it deletes
// the claim and returns a *ClaimError.
func (c *Client) Claim(ctx context.Context, opts ClaimOptions) (*Sandbox, error) {
	ctx, span := tracing.Start(ctx, "claim")
	sandbox, err := c.claim(ctx, opts)
	if err == nil {
		sandbox.claimSpan = span.SpanContext()
		span.SetAttributes(tracing.Namespace.String(sandbox.namespace), tracing.Claim.String(sandbox.claim), tracing.Sandbox.String(sandbox.name))
	}
	tracing.End(span, err)
	return sandbox, err
}

func (c *Client) claim(ctx context.Context, opts ClaimOptions) (*Sandbox, error) {
	if opts.Pool == "" {
		return nil, errors.New("ClaimOptions.Pool must name a SandboxWarmPool")
	}
	if opts.TTL < 0 {
		return nil, errors.New("ClaimOptions.TTL must not be negative")
	}
	network, networkErr := opts.Network.request()
	mounts, mountsErr := encodeMounts(opts.Volumes)
	if err := cmp.Or(networkErr, mountsErr, checkLease(opts.Lease), checkName(opts.Name), checkLabels(opts.Labels),
		guestwire.CheckVariables(opts.Env), ctx.Err()); err != nil {
		return nil, err
	}
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	c.transport.Prepare()
	namespace, creator := cmp.Or(opts.Namespace, c.namespace), c.identity.ask(ctx)
	lease, err := c.chooseLease(ctx, namespace, opts.Lease, opts.TTL)
	if err != nil {
		return nil, fmt.Errorf("claim from pool %s/%s: %w", namespace, opts.Pool, err)
	}

	// The client picks the name, so that it can delete the claim even if the API server's reply is lost.
	sandbox := c.newHandle(namespace, opts.Lease, opts.TTL)
	sandbox.claim = cmp.Or(opts.Name, "sandbox-claim-"+rand.String(12))
	claim := &extensions.SandboxClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.namespace, Name: sandbox.claim, Labels: newLabels(opts.Labels)},
		Spec:       extensions.SandboxClaimSpec{WarmPoolRef: extensions.Reference{Name: opts.Pool}},
	}
	if !network.Empty() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, api.AnnotationNetwork, network.String())
	}
	if mounts != "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, api.AnnotationVolumes, mounts)
	}
	setCreator(&claim.ObjectMeta, creator())
	tracing.Annotate(ctx, &claim.ObjectMeta)
	if err := c.createClaim(ctx, claim, lease, opts.TTL); err != nil {
		if apierrors.IsAlreadyExists(err) {
			return nil, fmt.Errorf("%w; attach to it, or choose another name", err)
		}
		if opts.Name == "" && mayHaveSucceeded(err) { // A name that the caller chose might belong to an existing claim.
			_ = sandbox.Release(ctx) // The first error is the one that explains.
		}
		if isUnknownKind(err) {
			return nil, fmt.Errorf("this cluster has no SandboxClaim API; install Paddock's chart: %w", err)
		}
		return nil, fmt.Errorf("claim from pool %s/%s: %w", sandbox.namespace, opts.Pool, err)
	}

	sandbox.uid = claim.UID
	wait := readyWait{progress: opts.Progress}
	err = c.claims.follow(ctx, claim.Namespace, claim.Name, claim.ResourceVersion, func(now *extensions.SandboxClaim) (bool, error) {
		sandbox.name, sandbox.losses.known = now.Status.Sandbox.Name, routerwire.LossOf(now.Status.Conditions)
		ready, err := wait.observe(now.Status.Conditions)
		return ready && sandbox.name != "", err
	})
	if err != nil {
		failure := &ClaimError{Namespace: sandbox.namespace, Pool: opts.Pool, Status: wait.status}
		if !errors.Is(err, errFinalStatus) {
			failure.Err = err
		}
		if err := sandbox.Release(ctx); err != nil {
			return nil, errors.Join(failure, err)
		}
		return nil, failure
	}
	if err := sandbox.setVariables(ctx, opts.Env); err != nil {
		return nil, errors.Join(err, sandbox.Release(ctx))
	}
	return sandbox, nil
}

// checkName is stricter than the API server, because the router accepts only DNS labels as names.
func checkName(name string) error {
	if name != "" && len(validation.IsDNS1035Label(name)) > 0 {
		return fmt.Errorf("the name %.80q must be up to 63 lower-case letters, digits and hyphens, from a letter to a letter or digit", name)
	}
	return nil
}
