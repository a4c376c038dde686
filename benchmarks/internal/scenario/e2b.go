package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/internal/clients/e2bclient"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
)

const (
	e2bRounds = 20
	// offeredDomain is the domain that each create asks to be allowed. Nothing connects to it.
	offeredDomain = "api.example.test"
)

// e2bCreate compares a create through E2B's API with a claim through the Go SDK. It alternates between the two, so that
// background load affects both equally.
func e2bCreate(ctx context.Context, s *stage) (report.Run, error) {
	transport, err := routerconn.New(s.Config, routerconn.Options{URL: s.RouterURL, Namespace: s.SystemNamespace})
	if err != nil {
		return report.Run{}, err
	}
	defer transport.Close()
	user, key := e2bclient.New(&http.Client{Transport: transport}, s.namespace)
	policy := s.policy()
	policy.Spec = v1alpha1.SandboxPolicySpec{Egress: v1alpha1.Egress{OnRequest: v1alpha1.EgressOffer{Domains: []v1alpha1.DomainRule{{Name: offeredDomain}}}}}
	if err := errors.Join(s.Kube.Create(ctx, key), s.Kube.Create(ctx, policy)); err != nil {
		return report.Run{}, err
	}
	if _, err := s.fill(ctx, s.withGuest(), 2); err != nil {
		return report.Run{}, err
	}
	var plain, keyed []float64
	for round := range 2 * e2bRounds {
		// Wait for the pool to refill, so that the refill does not compete for CPU with the timed claim.
		if _, err := s.rest(ctx); err != nil {
			return report.Run{}, err
		}
		samples, start := &plain, s.plainFirstOutput
		if round%2 == 1 {
			samples, start = &keyed, func(ctx context.Context) (time.Time, error) { return s.keyedFirstOutput(ctx, user) }
		}
		began := time.Now()
		first, err := start(ctx)
		if err != nil {
			return report.Run{}, err
		}
		*samples = append(*samples, load.Milliseconds(first.Sub(began)))
	}
	byKey, bySDK := report.Percentile(keyed, 50), report.Percentile(plain, 50)
	return report.Run{Latencies: keyed, Figures: []report.Figure{report.ByKey.Of(byKey), report.BySDK.Of(bySDK), report.KeyRatio.Of(byKey / bySDK)}}, nil
}

func (s *stage) plainFirstOutput(ctx context.Context) (time.Time, error) {
	sandbox, err := s.claimBySDK(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return s.echo(ctx, sandbox)
}

// keyedFirstOutput creates a sandbox with an API key, has it print an environment variable, and returns when the first
// output arrived. The command costs about as much as the echo in plainFirstOutput.
func (s *stage) keyedFirstOutput(ctx context.Context, user e2bclient.Client) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	sandbox, err := user.Create(ctx, e2bclient.Order{
		Timeout: 3600, Variables: map[string]string{"CHAT": "seven"}, Network: e2bclient.Network{Allow: []string{offeredDomain}},
	})
	if err != nil {
		return time.Time{}, err
	}
	var output timedOutput
	if _, err := user.Run(ctx, sandbox, &output, "sh", "-c", "echo $CHAT"); err != nil || output.text.String() != "seven\n" {
		return time.Time{}, errors.Join(err, fmt.Errorf("sandbox %s printed %q, not its variable", sandbox.ID, &output.text))
	}
	return output.first, nil
}
