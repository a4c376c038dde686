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
	// SeaweedFS's parts talk through fixed socket paths in /tmp, where labs would reach each other's. So its
	// data directory becomes its /tmp. That may hide the program, which is therefore passed as an open file.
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

// serveStore creates the bucket and then relays to the S3 port until that fails. It relays
// because SeaweedFS would put its gRPC port on the control plane's address too.
func (n *node) serveStore() error {
	if err := run.Until(n.ctx, bootTimeout, func() error { return seaweed.CreateBucket(n.ctx, storePorts) }); err != nil {
		return err
	}
	// The signature covers the Host header, which this proxy keeps.
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: storePorts.S3Address()})
	proxy.Transport = &http.Transport{DisableCompression: true, IdleConnTimeout: time.Minute}
	n.serveTLS(secureStorePort, proxy)
	// The store fetches the API server's keys with no credential, and trusts none of the lab's authorities.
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
