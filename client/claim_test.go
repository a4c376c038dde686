package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

func TestClaimAndRelease(t *testing.T) {
	stand, c := start(t)
	for pool, warm := range map[string]bool{"pool": true, fakerouter.PoolEmpty: false} {
		ctx, cancel := context.WithCancel(t.Context())
		sandbox := must(c.Claim(ctx, client.ClaimOptions{Namespace: stand.Namespace, Pool: pool}))
		cancel()
		claim := stand.Claims(t)[0]
		if sandbox.Warm() != warm || sandbox.Name() != claim.Status.Sandbox.Name || sandbox.ClaimName() != claim.Name ||
			claim.Labels[api.LabelCreatedBy] != "go-client" {
			t.Errorf("%s: got %+v for %+v", pool, sandbox, claim)
		}
		check(t, sandbox.Release(ctx))
		check(t, sandbox.Release(ctx))
		if left := stand.Claims(t); len(left) != 0 {
			t.Fatalf("left behind: %v", left)
		}
	}
}

func TestFailedClaimsSayWhyAndAreDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		pool       string
		onProgress func(t *testing.T, stand *fakerouter.Stand, cancel func())
		want       string
	}{
		"final reason": {fakerouter.PoolMissing, func(*testing.T, *fakerouter.Stand, func()) {}, "/missing: WarmPoolNotFound: no such pool"},
		"cancelled":    {fakerouter.PoolStuck, func(_ *testing.T, _ *fakerouter.Stand, cancel func()) { cancel() }, "canceled: SandboxNotReady: " + fakerouter.StuckMessage},
		"deleted": {fakerouter.PoolStuck, func(t *testing.T, stand *fakerouter.Stand, _ func()) {
			check(t, cluster.Client.Delete(t.Context(), &stand.Claims(t)[0]))
		}, "deleted the claim"},
	} {
		t.Run(name, func(t *testing.T) {
			stand, paddock := start(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := paddock.Claim(ctx, client.ClaimOptions{
				Namespace: stand.Namespace, Pool: c.pool,
				Progress: func(client.ClaimStatus) { c.onProgress(t, stand, cancel) },
			})
			if _, typed := errors.AsType[*client.ClaimError](err); !typed || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a ClaimError with %q", err, c.want)
			}
			if left := stand.Claims(t); len(left) != 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestClaimTimesOutWithItsLastStatus(t *testing.T) {
	stand, c := start(t)
	// On a busy machine a short deadline can pass before any status is written.
	for limit := 200 * time.Millisecond; limit < time.Minute; limit *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		_, err := c.Claim(ctx, client.ClaimOptions{Namespace: stand.Namespace, Pool: fakerouter.PoolStuck})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v", err)
		}
		if failure, ok := errors.AsType[*client.ClaimError](err); ok && failure.Status.Message == fakerouter.StuckMessage {
			return
		}
	}
	t.Error("the error never carried the status")
}

func TestClaimSurvivesABrokenWatch(t *testing.T) {
	stand, c := start(t)
	_, err := c.Claim(t.Context(), client.ClaimOptions{Namespace: stand.Namespace, Pool: fakerouter.PoolStuck, Progress: func(client.ClaimStatus) {
		stand.API.CloseClientConnections()
		check(t, stand.Settle(t.Context(), &stand.Claims(t)[0], "pool"))
	}})
	check(t, err)
}

func TestClaimInAMissingNamespaceSaysSo(t *testing.T) {
	_, c := start(t)
	if _, err := c.Claim(t.Context(), client.ClaimOptions{Namespace: "nowhere", Pool: "pool"}); err == nil || !strings.Contains(err.Error(), `"nowhere" not found`) {
		t.Errorf("got %v", err)
	}
}
