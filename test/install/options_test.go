package install_test

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/util/cert"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestACommandOverTLSIsInItsClaimsTrace(t *testing.T) {
	emptyLab(t)
	const services = labtest.Namespace("default")
	services.Apply(t, labtest.File(t, "test/install/testdata/collector.yaml"))
	dir := t.TempDir()
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err := errors.Join(err, os.WriteFile(dir+"/crt", chain, 0o600), os.WriteFile(dir+"/key", key, 0o600)); err != nil {
		t.Fatal(err)
	}
	services.Kubectl(t, "create", "namespace", string(labtest.Release))
	labtest.Release.Kubectl(t, "create", "secret", "tls", "router", "--cert="+dir+"/crt", "--key="+dir+"/key")
	run(t, "helm", "install", "paddock", "charts/paddock", "-n", string(labtest.Release), "--wait", labImage,
		"--set=router.tls.secretName=router,global.tracing.endpoint=http://collector.default:4318")
	services.AwaitReady(t, "pod/collector")

	forward := func(ns labtest.Namespace, service, port string) string {
		return labtest.Serve(t, exec.Command("kubectl", "-n", string(ns), "port-forward", "--address=127.0.0.1", "service/"+service, ":"+port))
	}
	paddock := labtest.Paddock("run", "--router-url=https://"+forward(labtest.Release, "sandbox-router-svc", "8443"), "-n", string(starter), "--", "echo", "hello")
	paddock.Env = append(paddock.Environ(), "SSL_CERT_FILE="+dir+"/crt", "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+forward(services, "collector", "4318"))
	if got := labtest.Output(t, paddock); got != "hello" {
		t.Errorf("got %q", got)
	}
	testenv.Eventually(t, func() error {
		traces := tracesIn(t, services.Kubectl(t, "logs", "collector"))
		for _, spans := range traces {
			if slices.Equal(slices.Sorted(slices.Values(spans)), []string{"claim", "exec", "route", "serve claim"}) {
				return nil
			}
		}
		return fmt.Errorf("no whole trace among %q", traces)
	})
}

// tracesIn returns the names of the spans of each trace.
func tracesIn(t *testing.T, exports string) map[string][]string {
	traces := map[string][]string{}
	for line := range strings.FieldsSeq(exports) {
		var export collector.ExportTraceServiceRequest
		body, err := hex.DecodeString(line)
		if err := errors.Join(err, proto.Unmarshal(body, &export)); err != nil {
			t.Fatalf("%v in %s", err, line)
		}
		for _, span := range export.ResourceSpans[0].ScopeSpans[0].Spans {
			id := hex.EncodeToString(span.TraceId)
			traces[id] = append(traces[id], span.Name)
		}
	}
	return traces
}
