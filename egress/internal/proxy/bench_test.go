package proxy

import (
	"crypto/rand"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// BenchmarkOpenedAgainstTunnel takes turns between a host that gets a secret and one that is tunnelled, on one server.
func BenchmarkOpenedAgainstTunnel(b *testing.B) {
	// Letters and digits are the hardest to search, since each could be part of a secret.
	block := make([]byte, 32<<10)
	for i := 0; i < len(block); {
		i += copy(block[i:], strings.ToLower(rand.Text()))
	}
	r := startTLS(b, withSecret(), func(w http.ResponseWriter, req *http.Request) {
		size, _ := strconv.Atoi(req.URL.RawQuery)
		w.Header().Set("Content-Length", req.URL.RawQuery)
		for ; size > 0; size -= len(block) {
			_, _ = w.Write(block[:min(size, len(block))])
		}
	})
	client := r.client(false)
	fetch := func(host string, size, times int) time.Duration {
		began := time.Now()
		for range times {
			request := must(http.NewRequest(http.MethodGet, "https://"+host+"/?"+strconv.Itoa(size), nil))
			request.Header.Set("Authorization", "Bearer "+placeholder)
			response := must(client.Do(request))
			if got := must(io.Copy(io.Discard, response.Body)); got != int64(size) {
				b.Fatalf("%s sent %d bytes: %s", host, got, response.Status)
			}
			response.Body.Close()
		}
		return time.Since(began)
	}
	var tunnelRequests, openedRequests, tunnelStream, openedStream time.Duration
	var heap runtime.MemStats
	var mostHeap uint64
	for b.Loop() {
		tunnelRequests += fetch("b.test", 1<<10, 2000)
		openedRequests += fetch("a.test", 1<<10, 2000)
		tunnelStream += fetch("b.test", 1<<30, 1)
		openedStream += fetch("a.test", 1<<30, 1)
		runtime.ReadMemStats(&heap)
		mostHeap = max(mostHeap, heap.HeapSys)
	}
	b.ReportMetric(float64(tunnelRequests)/float64(openedRequests), "requests/tunnel")
	b.ReportMetric(float64(tunnelStream)/float64(openedStream), "stream/tunnel")
	b.ReportMetric(float64(2000*b.N)/openedRequests.Seconds(), "requests/s")
	b.ReportMetric(float64(1024*b.N)/openedStream.Seconds(), "MiB/s")
	b.ReportMetric(float64(mostHeap>>20), "peak-heap-MiB")
}
