package routerconn

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryclient "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	// maxIdle bounds how long an unused connection is trusted to be alive.
	maxIdle      = 30 * time.Second
	setupTimeout = time.Minute
)

// forwarder opens a separate port-forward for each connection. Streams that share one have no flow control, so a slow
// reader would stall the rest, and the kubelet ends them all when one fails. One spare port-forward is opened in
// advance to hide the set-up time.
type forwarder struct {
	config    *rest.Config
	namespace string
	core      rest.Interface
	slices    discoveryclient.EndpointSliceInterface

	mu     sync.Mutex
	spare  *attempt
	closed bool
}

// attempt is a port-forward being set up. Its other fields are set once done is closed.
type attempt struct {
	done   chan struct{}
	tunnel httpstream.Connection
	err    error
}

func newForwarder(config *rest.Config, namespace string) (*forwarder, error) {
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS = -1
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	discovery, err := discoveryclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &forwarder{config: config, namespace: namespace, core: core.RESTClient(), slices: discovery.EndpointSlices(namespace)}, nil
}

func (f *forwarder) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if spare := f.takeSpare(nil); spare != nil {
		if conn, err := spare.connect(ctx); err == nil {
			f.prepare()
			return conn, nil
		}
	}
	conn, err := f.begin().connect(ctx)
	if err == nil {
		f.prepare()
	}
	return conn, err
}

func (f *forwarder) prepare() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.spare == nil && !f.closed {
		spare := f.begin()
		f.spare = spare
		time.AfterFunc(maxIdle, func() { f.takeSpare(spare).discard() })
	}
}

// takeSpare removes and returns the spare, if there is one and it is want or want is nil.
func (f *forwarder) takeSpare(want *attempt) *attempt {
	f.mu.Lock()
	defer f.mu.Unlock()
	spare := f.spare
	if want != nil && want != spare {
		return nil
	}
	f.spare = nil
	return spare
}

func (f *forwarder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.spare.discard()
	f.spare, f.closed = nil, true
}

func (f *forwarder) begin() *attempt {
	a := &attempt{done: make(chan struct{})}
	go func() {
		defer close(a.done)
		a.tunnel, a.err = f.openTunnel()
	}()
	return a
}

func (a *attempt) connect(ctx context.Context) (conn net.Conn, err error) {
	// client-go's upgrade takes no context, so it can be abandoned but not cancelled.
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	select {
	case <-ctx.Done():
		err = fmt.Errorf("port-forward to the router: %w", ctx.Err())
	case <-a.done:
		if err = a.err; err == nil {
			conn, err = openStream(a.tunnel)
		}
	}
	if err != nil {
		a.discard()
	}
	return conn, err
}

func (a *attempt) discard() {
	if a == nil {
		return
	}
	go func() {
		if <-a.done; a.err == nil {
			_ = a.tunnel.Close()
		}
	}()
}

func (f *forwarder) openTunnel() (httpstream.Connection, error) {
	pod, err := f.pickPod()
	if err != nil {
		return nil, err
	}
	url := f.core.Post().Namespace(f.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	overWebSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, f.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(f.config)
	if err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, fmt.Errorf("port-forward to the router's pod %s/%s: %w", f.namespace, pod, err)
	}
	return tunnel, nil
}

func (f *forwarder) pickPod() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), setupTimeout)
	defer cancel()
	slices, err := f.slices.List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + ServiceName})
	if err != nil {
		return "", fmt.Errorf("find the router (or give its URL instead): %w", err)
	}
	var pods []string
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			ready, target := endpoint.Conditions.Ready, endpoint.TargetRef
			if (ready == nil || *ready) && target != nil && target.Kind == "Pod" {
				pods = append(pods, target.Name)
			}
		}
	}
	if len(pods) == 0 {
		return "", fmt.Errorf("the Service %s/%s has no ready pod; check `kubectl -n %[1]s get pods`, or name the namespace that Paddock is installed in",
			f.namespace, ServiceName)
	}
	return pods[rand.IntN(len(pods))], nil
}
