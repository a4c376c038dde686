package node

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/seaweed"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const (
	secureStorePort = "8343"
	keysPath        = "/openid/v1/jwks"
)

var storePorts = seaweed.Ports{8333, 18333, 8334, 18334, 8335, 18335, 8336, 18336}

// startStore starts SeaweedFS without waiting for it.
func (n *node) startStore() error {
	if !n.HasStore() {
		return nil
	}
	dir := n.shared("store")
	if err := errors.Join(seaweed.Prepare(dir), seaweed.PrepareSTS(dir, tokenIssuer, "http://"+storeAddress+keysPath)); err != nil {
		return err
	}
	// SeaweedFS's components talk through sockets at fixed paths in /tmp, which would collide between labs. So mount
	// its data directory over /tmp, in its own mount namespace. That hides the program if it is under /tmp, so the
	// program is passed as an open file.
	program, err := os.Open(n.storeProgram())
	if err != nil {
		return err
	}
	defer program.Close()
	cmd := exec.Command("sh", "-c", `mount --bind "$0" /tmp && cd /tmp && ln -sf /proc/self/fd/3 weed && exec ./weed "$@"`, dir)
	cmd.Args = append(cmd.Args, append(seaweed.Args("/tmp", storePorts), seaweed.STSArg)...)
	cmd.ExtraFiles = []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if _, err := n.startCommand(seaweed.Program, cmd); err != nil {
		return err
	}
	go func() {
		n.stop(fmt.Errorf("the store failed: %w; see %s", n.serveStore(), n.Log(seaweed.Program)))
	}()
	return nil
}

// serveStore creates the bucket, and then proxies requests to SeaweedFS's S3 port until the server fails. SeaweedFS
// does not listen on the control plane's address itself, because it would expose its gRPC port there too.
func (n *node) serveStore() error {
	if err := run.Until(n.ctx, bootTimeout, func() error { return seaweed.CreateBucket(n.ctx, storePorts) }); err != nil {
		return err
	}
	// S3 request signatures cover the Host header, which this proxy leaves unchanged.
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: storePorts.S3Address()})
	proxy.Transport = &http.Transport{DisableCompression: true, IdleConnTimeout: time.Minute}
	n.serveTLS(secureStorePort, proxy)
	// Serve the API server's token-signing keys over plain HTTP. SeaweedFS can't fetch them from the API server,
	// because it sends no credentials and trusts none of the lab's CAs.
	routes := http.NewServeMux()
	routes.Handle("/", proxy)
	routes.HandleFunc(keysPath, func(w http.ResponseWriter, r *http.Request) {
		keys, err := run.Output(exec.CommandContext(r.Context(), "kubectl", "get", "--raw", keysPath))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		}
		fmt.Fprint(w, keys)
	})
	return (&http.Server{Addr: storeAddress, Handler: routes, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
