package instance

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

// SwitchAPI stops or starts the API server, and returns once that is done. action is "stop" or "start".
func (l *Lab) SwitchAPI(ctx context.Context, action string) error {
	if !l.Running() {
		return errNotRunning
	}
	client := http.Client{Transport: l.Through(node.APISwitchSocket)}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://control-plane/"+action, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s the API server: %s", action, reason)
	}
	return nil
}

// Through returns a transport that sends every request to a Unix socket in the control plane's file system.
func (l *Lab) Through(socket string) http.RoundTripper {
	return &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/%d/root%s", l.PID, socket))
	}}
}
