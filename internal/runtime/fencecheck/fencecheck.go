// Package fencecheck proves, from inside a sandbox, that its network policy is in force.
//
// The check dials egress's canary port, which no policy allows. A timeout alone proves little, because the replica may
// be down or the node busy. So each try at the canary falls between two successful requests to the same egress process,
// each on a new connection, and is given longer than those requests took.
package fencecheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	// Timeout is how long the CNI may take to apply the network policy to a new pod.
	Timeout = 20 * time.Second
	// unknownTimeouts multiplies the timeout while egress does not know the pod yet. The kubelet can be slow to report
	// a pod when many start at once.
	unknownTimeouts = 6

	retryPause = 100 * time.Millisecond
	// askTimeout limits one request to the check port. It is longer than the time for which egress holds a request
	// while it waits to learn of a new pod.
	askTimeout = 4 * time.Second
	// tries is how many connection attempts to the canary must fail, so that one lost packet is not mistaken for a
	// fence.
	tries = 3
	// The last attempt waits twice as long as the slowest response from egress took, within these bounds.
	minSilence, maxSilence = 40 * time.Millisecond, time.Second
)

// ErrOpen means that the check has reached the canary. Any other error leaves it unknown whether the fence holds.
var ErrOpen = errors.New("this pod can reach egress's canary port, which no policy allows, so its network policy is not enforced. " +
	"Use a CNI that enforces NetworkPolicy, and remove any other policy that opens this pod's traffic to egress. " +
	"To run sandboxes unfenced, set global.network.fenceCheck=false")

var errUnknown = errors.New("egress does not know this pod")

// Check is the fence check of one pod.
type Check struct {
	// Egress is the address of egress's Service.
	Egress                netip.Addr
	CheckPort, CanaryPort uint16
	PodUID                string
}

// New returns the check of a pod, on egress's usual ports.
func New(egress netip.Addr, podUID string) Check {
	return Check{Egress: egress, CheckPort: egresswire.CheckPort, CanaryPort: egresswire.CanaryPort, PodUID: podUID}
}

// replica is one egress process.
type replica struct {
	address netip.Addr
	process string
}

// Await repeats the check until it passes, the timeout expires or ctx ends. A round that began before the timeout may
// finish after it. The timeout restarts while egress does not know the pod, for up to unknownTimeouts times its length.
func (c Check) Await(ctx context.Context, timeout time.Duration) error {
	lastUnknown := time.Now().Add(unknownTimeouts * timeout)
	var err error
	for deadline := time.Now().Add(timeout); ; {
		// While the canary is known to be reachable, try only the canary. A full round opens a dozen connections, and
		// many pods repeating it would slow down the CNI that they are waiting for.
		if !errors.Is(err, ErrOpen) || !c.canaryAnswers() {
			err = c.round(ctx)
		}
		if isUnknown(err) {
			if time.Now().After(lastUnknown) {
				return err
			}
			deadline = time.Now().Add(timeout)
		}
		if err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
}

// canaryAnswers reports whether one connection to the canary succeeds. A false result does not prove the fence; only a
// full round does.
func (c Check) canaryAnswers() bool {
	k := startKnock(netip.AddrPortFrom(c.Egress, c.CanaryPort))
	defer k.close()
	return errors.Is(settle([]*knock{k}, minSilence), ErrOpen)
}

// isUnknown reports whether an error means that egress does not know the pod yet. That includes a connection closed
// without a response, which egress does when too many unknown callers are waiting.
func isUnknown(err error) bool {
	return errors.Is(err, errUnknown) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)
}

func (c Check) round(ctx context.Context) error {
	first, err := c.ask(ctx, c.Egress)
	if err != nil {
		return err
	}
	// The first answer may have waited for the kubelet, so it is not timed.
	var slowest time.Duration
	var knocks []*knock
	for range tries {
		// A CNI can treat a Service's address and a pod's differently, so both must be closed.
		for _, address := range slices.Compact([]netip.Addr{first.address, c.Egress}) {
			k := startKnock(netip.AddrPortFrom(address, c.CanaryPort))
			defer k.close()
			knocks = append(knocks, k)
		}
		began := time.Now()
		if err := c.confirm(ctx, first); err != nil {
			return err
		}
		slowest = max(slowest, time.Since(began))
	}
	// All of the connection attempts are still pending, so one wait covers them all.
	if err := settle(knocks, min(max(2*slowest, minSilence), maxSilence)); err != nil {
		return err
	}
	if err := c.confirm(ctx, first); err != nil {
		return err
	}
	return settle(knocks, 0)
}

// confirm asks a replica directly whether it is still the same process.
func (c Check) confirm(ctx context.Context, want replica) error {
	got, err := c.ask(ctx, want.address)
	if err == nil && got != want {
		return fmt.Errorf("egress at %s keeps restarting. Look at the pods of the Deployment %s", want.address, egresswire.ServiceName)
	}
	return err
}

func (c Check) ask(ctx context.Context, address netip.Addr) (replica, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	target := url.URL{
		Scheme: "http", Host: netip.AddrPortFrom(address, c.CheckPort).String(),
		Path: egresswire.CheckPath, RawQuery: url.Values{egresswire.CheckPodParam: {c.PodUID}}.Encode(),
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return replica{}, err
	}
	// A new transport ignores the pod's proxy variables, which the default one would use.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return replica{}, fmt.Errorf("egress does not answer at %s (%w). Check that the Deployment %s is ready, and that no other policy keeps sandboxes from it",
			target.Host, err, egresswire.ServiceName)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 512))
		return replica{}, fmt.Errorf("%w (%s): %s", errUnknown, response.Status, strings.TrimRight(string(text), ".\n"))
	}
	own, err := netip.ParseAddr(response.Header.Get(egresswire.HeaderReplica))
	found := replica{own, response.Header.Get(egresswire.HeaderProcess)}
	if err != nil || found.process == "" {
		return replica{}, fmt.Errorf("what answers at %s is not egress. Keep service meshes and proxies off that port", target.Host)
	}
	return found, nil
}
