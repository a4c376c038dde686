package client

import (
	"context"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// HTTPClient returns a client for the HTTP server on one of the sandbox's ports. On port 8888 the guest answers
// its own paths; on any other, every path is that server's. A URL's host is ignored, so redirects too stay in the
// sandbox. WebSockets work. The header Authorization is not passed on. If the router refuses, the error is a
// *RequestError or a *LostError.
func (s *Sandbox) HTTPClient(port int) *http.Client {
	return &http.Client{Transport: roundTripperFunc(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		maps.Copy(req.Header, s.header(req.Context()))
		req.Header.Set(routerwire.HeaderPort, strconv.Itoa(port))
		if port != routerwire.DefaultPort {
			req.Header.Set(routerwire.HeaderOwnServer, "true")
		}
		req.Header.Del("Authorization")
		resp, err := s.client.router.Transport.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if err = s.losses.checkResponse(resp); err == nil && resp.Header.Get(routerwire.HeaderError) != "" {
			err = refusal(resp)
		}
		if err != nil {
			_ = resp.Body.Close()
			return nil, err
		}
		return resp, nil
	})}
}

// Forward joins conn to a TCP port on the sandbox's loopback, for any protocol. It
// returns when both directions have ended or ctx does, and closes conn.
func (s *Sandbox) Forward(ctx context.Context, conn net.Conn, port int) error {
	defer conn.Close()
	tunnel, err := s.dial(ctx, guestwire.TunnelPath, url.Values{guestwire.PortParam: {strconv.Itoa(port)}})
	if err != nil {
		return err
	}
	defer tunnel.Close()
	return tunnel.Splice(ctx, conn)
}
