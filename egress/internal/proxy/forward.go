package proxy

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"

	"github.com/paddock-sandbox/paddock/internal/runtime/connlimit"
)

// quiet discards ReverseProxy's log of truncated responses, which a sandbox could otherwise flood.
var quiet = log.New(io.Discard, "", 0)

// forward sends one request over its own connection. With a shared pool, a sandbox could reuse a connection to an
// address that only another sandbox's policy allows.
func (e *exchange) forward(w http.ResponseWriter, r *http.Request, to *upstream) {
	var head connlimit.Head
	counted := &connlimit.HeadConn{Conn: to}
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return counted, nil },
		Proxy:                  http.ProxyURL(to.via),
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: 2 * maxHeaderBytes,
	}
	if e.inspected {
		e.inspector(false, transport).ServeHTTP(w, r.WithContext(e.ctx))
		return
	}
	counted.BeginHead(&head)
	relay := httputil.ReverseProxy{
		// ReverseProxy drops the parts of a query that it cannot parse, which are the server's business.
		Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport: transport,
		ModifyResponse: func(response *http.Response) error {
			counted.EndHead(&head)
			if connlimit.TooManyFields(response.Header, response.Trailer) {
				return connlimit.ErrTooManyFields
			}
			if response.StatusCode != http.StatusSwitchingProtocols && !e.caller.Reusable() {
				w.Header().Set("Connection", "close")
			}
			return nil
		},
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if e.ctx.Err() != nil {
				panic(http.ErrAbortHandler) // Returning would send an empty 200.
			}
			e.refuse(w, err)
		},
	}
	w.Header()["Content-Type"] = nil // Otherwise net/http guesses one where the server sent none.
	relay.ServeHTTP(w, r.WithContext(e.ctx))
}
