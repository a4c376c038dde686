package client

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"go.opentelemetry.io/otel/trace"

	"github.com/paddock-sandbox/paddock/internal/runtime/tracing"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Sandbox is a sandbox that was claimed, forked or attached to. It is safe for concurrent use.
type Sandbox struct {
	client    *Client
	namespace string
	name      string
	claim     string
	claimSpan trace.SpanContext
	// uid is the claim's or, if there is no claim, the Sandbox's. It tells this sandbox from a later one of the same name.
	uid types.UID
	// lease and ttl are what its forks get.
	lease, ttl time.Duration
	losses     *lossTracker
	filesOnly  bool
	passive    bool
}

func (c *Client) newHandle(namespace string, lease, ttl time.Duration) *Sandbox {
	return &Sandbox{client: c, namespace: namespace, lease: lease, ttl: ttl, losses: &lossTracker{}}
}

// Name is the name of the Sandbox object. Except on EKS, it is its pod's too.
func (s *Sandbox) Name() string { return s.name }

// Namespace holds the Sandbox and its claim.
func (s *Sandbox) Namespace() string { return s.namespace }

// ClaimName is the name of the SandboxClaim. It is empty for a Sandbox outside any claim.
func (s *Sandbox) ClaimName() string { return s.claim }

// UID is the claim's or, if there is no claim, the Sandbox's. It tells this sandbox from a later one of the same name.
func (s *Sandbox) UID() string { return string(s.uid) }

// Passive returns a handle for looking at the sandbox. Its calls to the guest neither wake the sandbox nor keep it awake,
// and fail at once with ErrAsleep while it sleeps. Suspend, Resume, Snapshot and Fork work as they do on s.
// The two handles share what they know of losses, so only one of them reports each.
func (s *Sandbox) Passive() *Sandbox {
	passive := *s
	passive.passive = true
	return &passive
}

// active undoes Passive, for a request that is part of changing the sandbox.
func (s *Sandbox) active() *Sandbox {
	active := *s
	active.passive = false
	return &active
}

// Warm reports whether the sandbox was already running in its pool.
func (s *Sandbox) Warm() bool { return s.claim != "" && s.name != s.claim }

// FilesOnly reports whether Fork started the sandbox from a snapshot that has files but no processes.
func (s *Sandbox) FilesOnly() bool { return s.filesOnly }

// TTL is the age at which the sandbox is deleted, as of when the handle was made. It is zero if there is none.
func (s *Sandbox) TTL() time.Duration { return s.ttl }

// displayName is the name that the caller chose or was given, which for a warm sandbox is not the Sandbox's.
func (s *Sandbox) displayName() string { return cmp.Or(s.claim, s.name) }

// Release deletes the claim, or the Sandbox if it has none, which destroys the
// sandbox and its files. It works even if ctx has ended, so that it can be
// deferred, and takes at most 30 seconds. Releasing twice is not an error, and spares a later sandbox of the same name.
func (s *Sandbox) Release(ctx context.Context) error {
	if s.claim == "" {
		return s.client.sandboxes.delete(ctx, s.namespace, s.name, s.uid)
	}
	s.client.leases.drop(s.uid)
	return s.client.claims.delete(ctx, s.namespace, s.claim, s.uid)
}

// traced puts work that is in no trace of the caller's into the claim's.
func (s *Sandbox) traced(ctx context.Context) context.Context {
	if trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	return trace.ContextWithSpanContext(ctx, s.claimSpan)
}

// header tells the router where a request is going, what trace it is in, and which loss the handle knows of.
func (s *Sandbox) header(ctx context.Context) http.Header {
	header := http.Header{}
	tracing.Inject(s.traced(ctx), header)
	header.Set(routerwire.HeaderID, s.name)
	header.Set(routerwire.HeaderNamespace, s.namespace)
	if s.claim != "" {
		header.Set(routerwire.HeaderClaimUID, string(s.uid))
	} else {
		header.Set(routerwire.HeaderUID, string(s.uid))
	}
	if s.passive {
		header.Set(routerwire.HeaderPassive, "true")
	}
	s.losses.addHeader(header)
	return header
}

// retry makes a few quick attempts at something that is safe to repeat.
func retry(ctx context.Context, worthRetrying func(error) bool, attempt func() error) error {
	for pause := 50 * time.Millisecond; ; pause *= 3 {
		err := attempt()
		if err == nil || pause > time.Second || !worthRetrying(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// isTransient is true of a broken connection, and of a router that couldn't
// reach the sandbox just now.
func isTransient(err error) bool {
	if _, lost := errors.AsType[*LostError](err); lost {
		return false
	}
	refused, answered := errors.AsType[*RequestError](err)
	if !answered {
		return true
	}
	switch routerwire.Code(refused.Reason) {
	case routerwire.CodeNotReady, routerwire.CodeUnreachable, routerwire.CodeConnectionLost, routerwire.CodeTooManyRequests:
		return true
	case routerwire.CodeLost: // A concurrent call has reported this loss, so the next attempt passes.
		return true
	default:
		return false
	}
}

// withoutURL drops net/http's mention of the router's placeholder address.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
