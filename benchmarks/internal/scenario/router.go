package scenario

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	callers, callsEach = 16, 500
	serialCalls        = 1000
	streamMiB          = 256
)

// way is a route to a sandbox's guest: either through the router or straight to the pod.
type way struct {
	transport http.RoundTripper
	base      string
	header    http.Header
}

type wayFigures struct{ rate, latency, stream float64 }

func router(ctx context.Context, s *stage) (report.Run, error) {
	if _, err := s.fill(ctx, s.withGuest(), 1); err != nil {
		return report.Run{}, err
	}
	sandbox, err := s.claimBySDK(ctx)
	if err != nil {
		return report.Run{}, err
	}
	var pod corev1.Pod
	_, fileErr := sandbox.Exec(ctx, sdk.Command{Args: []string{"dd", "if=/dev/zero", "of=large", "bs=1M", "count=" + strconv.Itoa(streamMiB)}})
	_, restErr := s.rest(ctx)
	transport := &http.Transport{MaxIdleConnsPerHost: callers}
	defer transport.CloseIdleConnections()
	toRouter, err := routerconn.New(s.Config, routerconn.Options{URL: s.RouterURL, Namespace: s.SystemNamespace, IdleConnections: callers})
	if err != nil {
		return report.Run{}, err
	}
	defer toRouter.Close()
	identified, err := routerconn.WithIdentity(s.Config, toRouter)
	if err := errors.Join(err, fileErr, restErr, s.Kube.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: sandbox.Name()}, &pod)); err != nil {
		return report.Run{}, err
	}

	direct, err := way{transport, "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(guestwire.Port)), http.Header{}}.measure(ctx)
	if err != nil {
		return report.Run{}, fmt.Errorf("straight to the pod, which its policy allows only from its own node: %w", err)
	}
	header := http.Header{}
	header.Set(routerwire.HeaderID, sandbox.Name())
	header.Set(routerwire.HeaderNamespace, s.namespace)
	// Name the port, so that both ways send the same request. On the default port, the router would look for a home page
	// of the user's before each request for "/".
	header.Set(routerwire.HeaderPort, strconv.Itoa(guestwire.Port))
	routed, err := way{identified, routerconn.BaseURL, header}.measure(ctx)
	if err != nil {
		return report.Run{}, fmt.Errorf("through the router: %w", err)
	}
	return report.Run{Figures: []report.Figure{
		report.RoutedRate.Of(routed.rate), report.DirectRate.Of(direct.rate), report.AddedDelay.Of(routed.latency - direct.latency),
		report.RoutedBytes.Of(routed.stream), report.DirectBytes.Of(direct.stream),
	}}, nil
}

func (w way) measure(ctx context.Context) (figures wayFigures, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	latencies := make([]float64, serialCalls)
	for i := range latencies {
		began := time.Now()
		if _, err := w.get(ctx, "/"); err != nil {
			return figures, err
		}
		latencies[i] = load.Milliseconds(time.Since(began))
	}
	figures.latency = report.Percentile(latencies, 50)

	began, errs := time.Now(), make([]error, callers)
	var calling sync.WaitGroup
	for i := range errs {
		calling.Go(func() {
			for call := 0; call < callsEach && errs[i] == nil; call++ {
				_, errs[i] = w.get(ctx, "/")
			}
		})
	}
	calling.Wait()
	figures.rate = callers * callsEach / time.Since(began).Seconds()

	began = time.Now()
	size, err := w.get(ctx, "/download/large")
	figures.stream = streamMiB / time.Since(began).Seconds()
	if err == nil && size != streamMiB<<20 {
		err = fmt.Errorf("the download had %d bytes, not %d MiB", size, streamMiB)
	}
	return figures, errors.Join(append(errs, err)...)
}

func (w way) get(ctx context.Context, path string) (size int64, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, w.base+path, nil)
	if err != nil {
		return 0, err
	}
	request.Header = w.header
	response, err := w.transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.Copy(io.Discard, response.Body)
}
