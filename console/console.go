// Package console serves the web pages of `paddock ui`. It runs on the user's machine and acts with their
// kubeconfig, so it can do no more than they can. Pages are rendered here; a small script keeps them current.
package console

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

//go:embed static templates
var assets embed.FS

const (
	// readTimeout bounds the calls behind one page, so that a silent cluster is named instead of waited for.
	readTimeout = 20 * time.Second
	// stopTimeout is how long actions get to clean up after Ctrl-C.
	stopTimeout = 10 * time.Second
)

// Options say which cluster the console shows, and where it listens.
type Options struct {
	Config *rest.Config
	SDK    *client.Client
	Router routerconn.Options
	// Namespace is the one to show if OnlyNamespace is set, or if the user may not list every namespace's claims.
	Namespace     string
	OnlyNamespace bool
	// Port is on 127.0.0.1. Zero takes any free one.
	Port int
}

// Console is a server that is listening.
type Console struct {
	options  Options
	kube     kubeclient.WithWatch
	listener net.Listener
	guard    *guard

	inventory *inventory
	demand    demand
	notices   notices
	health    health

	// lifetime ends when the console stops. Actions run under it, so that leaving a page does not cut them short.
	lifetime context.Context
	// background has the claims that are being waited for, and doctor. Each cleans up after itself before the console exits.
	background sync.WaitGroup
}

// Listen checks that the cluster answers, starts to watch it, and opens the port. The console stops when ctx ends.
func Listen(ctx context.Context, options Options) (*Console, error) {
	config := rest.CopyConfig(options.Config)
	config.QPS = -1
	kube, err := kubeclient.NewWithWatch(config, kubeclient.Options{Scheme: scheme.New()})
	if err != nil {
		return nil, err
	}
	c := &Console{options: options, kube: kube, lifetime: ctx, notices: newNotices()}
	if c.inventory, err = watchCluster(ctx, kube, options, &c.demand); err != nil {
		return nil, err
	}
	if c.listener, err = net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", options.Port)); err != nil {
		return nil, fmt.Errorf("%w; leave out --port to take any free one", err)
	}
	c.guard = newGuard(c.listener.Addr().(*net.TCPAddr).Port)
	return c, nil
}

// Link opens the console for anyone on this machine who has it.
func (c *Console) Link() string { return "http://" + c.listener.Addr().String() + c.guard.base }

// Serve answers until the console stops.
func (c *Console) Serve() error {
	server := &http.Server{
		Handler: c.guard.protect(c.routes()), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return c.lifetime },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(c.listener) }()
	select {
	case err := <-failed:
		return err
	case <-c.lifetime.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	err := server.Shutdown(ctx)
	c.background.Wait()
	return err
}

func (c *Console) routes() http.Handler {
	const sandbox = "/sandboxes/{namespace}/{name}"
	mux := http.NewServeMux()
	mux.Handle("GET /static/", http.FileServerFS(assets))
	for path, load := range map[string]pageLoader{
		"/{$}": c.overviewPage, "/sandboxes": c.listPage, "/new": c.createPage, "/alerts": c.alertsPage, "/health": c.healthPage,
		sandbox:                c.tab("timeline", c.timelineTab),
		sandbox + "/terminal":  c.tab("terminal", c.terminalTab),
		sandbox + "/files":     c.tab("files", c.filesTab),
		sandbox + "/processes": c.tab("processes", c.processesTab),
		sandbox + "/previews":  c.tab("previews", c.previewsTab),
		sandbox + "/policy":    c.tab("policy", c.policyTab),
		sandbox + "/forks":     c.tab("forks", c.forksTab),
		"/": func(context.Context, *http.Request) (page, error) {
			return page{}, notFoundError{errors.New("the console has no such page")}
		},
	} {
		mux.Handle("GET "+path, c.servePage(load))
	}
	for path, act := range map[string]action{
		"/new": c.create, "/health": c.examine,
		sandbox + "/suspend": c.on(c.suspend),
		sandbox + "/resume":  c.on(c.resume),
		sandbox + "/fork":    c.on(c.fork),
		sandbox + "/delete":  c.onAny(c.remove),
		sandbox + "/release": c.on(c.release),
		sandbox + "/allow":   c.on(c.allow),
		sandbox + "/upload":  c.on(c.upload),
		sandbox + "/kill":    c.on(c.kill),
		sandbox + "/preview": c.on(c.preview),
	} {
		mux.Handle("POST "+path, c.serveAction(act))
	}
	mux.HandleFunc("GET "+sandbox+"/download", c.download)
	mux.HandleFunc("GET "+sandbox+"/shell", c.shell)
	return mux
}
