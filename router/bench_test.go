package router

import (
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

// BenchmarkAgainstReverseProxy reports the router's request rate, with a real
// token checked, as a share of a bare proxy's. They take turns, so that other
// load on the machine falls on both.
func BenchmarkAgainstReverseProxy(b *testing.B) {
	const callers, each = 16, 25
	n := newTenant(b)
	n.running("box", claimedBy("claim"))
	c := call{in: n, name: "box", token: n.account("claimer", claimRule).token}
	r := startReplica(b)
	port := listen(b, "127.0.0.1:0", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "hello")
	})
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:" + port})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: callers}
	bare := "127.0.0.1:" + listen(b, "127.0.0.1:0", proxy.ServeHTTP)

	client := &http.Transport{MaxIdleConnsPerHost: callers}
	round := func(address string) time.Duration {
		began := time.Now()
		var group sync.WaitGroup
		for range callers {
			group.Go(func() {
				for range each {
					resp, err := client.RoundTrip(c.request(address, port, strings.NewReader(`{"command":"true"}`)))
					if err != nil || resp.StatusCode != http.StatusOK {
						b.Error(resp, err)
						return
					}
					_, _ = io.Copy(io.Discard, resp.Body)
				}
			})
		}
		group.Wait()
		return time.Since(began)
	}
	round(r.traffic)
	round(bare)
	var routed, proxied time.Duration
	for b.Loop() {
		routed += round(r.traffic)
		proxied += round(bare)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*callers*each)/routed.Seconds(), "router-req/s")
	b.ReportMetric(proxied.Seconds()/routed.Seconds(), "router/bare")
}
