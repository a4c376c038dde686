package secrets_test

import (
	"crypto/rand"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// BenchmarkOpenedAgainstTunnel has curl, in one sandbox, take turns between two names of one server.
func BenchmarkOpenedAgainstTunnel(b *testing.B) {
	const tunnelled, opened, requests, mebibytes = "allowed.example.test", "other.example.test", 2000, 1024
	_, env := labtest.NewStarter(b)
	labtest.Shell(b, env, fmt.Sprintf("paddock allow %s; echo %s | paddock secret create key --host %s; paddock create box --secret key", tunnelled, rand.Text(), opened))
	// fetch returns the seconds that it took, by the sandbox's clock, to get some bytes some times over one connection.
	fetch := func(host string, bytes, times int) float64 {
		script := fmt.Sprintf(`began=$(date +%%s%%N)
			curl -fsS --http1.1 --fail-early --proxy "$HTTPS_PROXY" -H "Authorization: Bearer paddock_secret_key" "https://%s/bytes/%d?[1-%d]" >/dev/null
			echo $(($(date +%%s%%N) - began))`, host, bytes, times)
		took, err := strconv.Atoi(labtest.Shell(b, append(env, "SCRIPT="+script), `paddock exec box -- sh -ec "$SCRIPT"`))
		if err != nil {
			b.Fatal(err)
		}
		return time.Duration(took).Seconds()
	}
	var tunnelRequests, openedRequests, tunnelStream, openedStream float64
	before := egressMiB(b)
	for b.Loop() {
		tunnelRequests += fetch(tunnelled, 1<<10, requests)
		openedRequests += fetch(opened, 1<<10, requests)
		tunnelStream += fetch(tunnelled, mebibytes<<20, 1)
		openedStream += fetch(opened, mebibytes<<20, 1)
	}
	b.ReportMetric(tunnelRequests/openedRequests, "requests/tunnel")
	b.ReportMetric(tunnelStream/openedStream, "stream/tunnel")
	b.ReportMetric(float64(requests*b.N)/openedRequests, "requests/s")
	b.ReportMetric(float64(mebibytes*b.N)/openedStream, "MiB/s")
	b.ReportMetric(before, "egress-MiB-before")
	b.ReportMetric(egressMiB(b), "egress-MiB-after")
}

var residentBytes = regexp.MustCompile(`(?m)^process_resident_memory_bytes (.+)$`)

// egressMiB returns the resident size of the largest replica. Go gives freed memory back slowly, so a peak would still show.
func egressMiB(b *testing.B) (most float64) {
	for pod := range strings.FieldsSeq(labtest.Release.Kubectl(b, "get", "pods", "--selector=paddock.dev/component=egress", "--output=name")) {
		metrics := labtest.Release.Kubectl(b, "get", "--raw", "/api/v1/namespaces/"+string(labtest.Release)+"/pods/"+path.Base(pod)+":8081/proxy/metrics")
		bytes, err := strconv.ParseFloat(residentBytes.FindStringSubmatch(metrics)[1], 64)
		if err != nil {
			b.Fatal(err)
		}
		most = max(most, bytes/(1<<20))
	}
	return most
}
