package proxy

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
)

// quiet drops ReverseProxy's complaints about cut responses, which a sandbox could cause at will.
var quiet = log.New(io.Discard, "", 0)

// forward sends one request over a connection of its own. A shared pool would
// let a sandbox use an address that only another sandbox's policy was asked about.
func (e *exchange) forward(w http.ResponseWriter, r *http.Request, to *upstream) {
	relay := httputil.ReverseProxy{
		// ReverseProxy drops the parts of a query that it cannot parse, which are the server's business.
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return to, nil },
			DisableKeepAlives:      true,
			DisableCompression:     true,
			MaxResponseHeaderBytes: 4 * maxHeaderBytes,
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
