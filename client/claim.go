package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/tracing"
)

const createdBy = "go-client"

// ClaimOptions says which sandbox to claim.
type ClaimOptions struct {
	// Namespace holds the pool. The default is the kubeconfig's namespace, or
	// "default" if the client was given a Config.
	Namespace string
	// Pool names a SandboxWarmPool. If it is empty of spares, the sandbox starts cold.
	Pool string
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
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	c.transport.Prepare()

	// We choose the name, so that we can clean up even if the reply is lost.
	sandbox := &Sandbox{client: c, namespace: cmp.Or(opts.Namespace, c.namespace), claim: "sandbox-claim-" + rand.String(12)}
	claim := &extensions.SandboxClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.namespace, Name: sandbox.claim, Labels: map[string]string{api.LabelCreatedBy: createdBy}},
		Spec:       extensions.SandboxClaimSpec{WarmPoolRef: extensions.Reference{Name: opts.Pool}},
	}
	tracing.Annotate(ctx, &claim.ObjectMeta)
	if err := c.claims.create(ctx, claim); err != nil {
		if mayHaveSucceeded(err) {
			_ = sandbox.Release(ctx) // The first error is the one that explains.
		}
		if isUnknownKind(err) {
			return nil, fmt.Errorf("this cluster has no SandboxClaim API; install Paddock's chart: %w", err)
		}
		return nil, fmt.Errorf("claim from pool %s/%s: %w", sandbox.namespace, opts.Pool, err)
	}

	wait := readyWait{progress: opts.Progress}
	err := c.claims.follow(ctx, claim.Namespace, claim.Name, claim.ResourceVersion, func(now *extensions.SandboxClaim) (bool, error) {
		sandbox.name = now.Status.Sandbox.Name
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
	return sandbox, nil
}
