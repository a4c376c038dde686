package lab_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	prometheus "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const monitoringFiles = "charts/paddock/files/monitoring/"

var (
	// thresholds are what keeps an alert's query empty while all is well.
	thresholds = regexp.MustCompile(` (>|==) [0-9.]+|absent`)
	// failures have no series until one happens.
	failures = strings.NewReplacer(`"Internal|Unreachable"`, `"Internal|Unreachable|Forwarded"`)
)

// startPrometheus scrapes every part's pods, at the ports named metrics, through the API server.
func startPrometheus(t *testing.T, program string) promv1.API {
	proxy := labtest.Serve(t, exec.Command("kubectl", "proxy", "--port=0"))
	config := "global: {scrape_interval: 1s}\nscrape_configs:\n"
	pods := labtest.Release.Kubectl(t, "get", "pods", "--selector=paddock.dev/component in (controller,router,egress,node)",
		`--output=jsonpath={range .items[*]}{.metadata.name}:{.spec.containers[0].ports[?(@.name=="metrics")].containerPort} {end}`)
	for pod := range strings.FieldsSeq(pods) {
		config += fmt.Sprintf("- {job_name: %q, metrics_path: %q, static_configs: [{targets: [%q]}]}\n",
			pod, "/api/v1/namespaces/"+string(labtest.Release)+"/pods/"+pod+"/proxy/metrics", proxy)
	}
	dir := t.TempDir()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := exec.Command(program, "--web.listen-address="+free.Addr().String(), "--config.file="+dir+"/config", "--storage.tsdb.path="+dir+"/data")
	if err := errors.Join(free.Close(), os.WriteFile(dir+"/config", []byte(config), 0o644), server.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	client, err := prometheus.NewClient(prometheus.Config{Address: "http://" + free.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	return promv1.NewAPI(client)
}

func shippedQueries(t *testing.T) (queries []string) {
	type query struct{ Expr string }
	var dashboard struct{ Panels []struct{ Targets []query } }
	var alerts struct{ Groups []struct{ Rules []query } }
	if err := errors.Join(json.Unmarshal([]byte(labtest.File(t, monitoringFiles+"dashboard.json")), &dashboard),
		yaml.Unmarshal([]byte(labtest.File(t, monitoringFiles+"alerts.yaml")), &alerts)); err != nil || len(dashboard.Panels)*len(alerts.Groups) == 0 {
		t.Fatalf("no panels or no alerts: %v", err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, group := range alerts.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, failures.Replace(thresholds.ReplaceAllString(rule.Expr, "")))
		}
	}
	return queries
}

func TestEveryPanelAndAlertFindsItsMetrics(t *testing.T) {
	labtest.Require(t)
	if exec.Command("../../hack/tool.sh", "prometheus").Run() != nil && os.Getenv("CI") == "" {
		t.Skip("not run: it needs prometheus and promtool on the path, or apt-get")
	}
	program := labtest.Output(t, exec.Command("hack/tool.sh", "prometheus"))
	labtest.Output(t, exec.Command(filepath.Join(filepath.Dir(program), "promtool"), "test", "rules", "test/lab/testdata/alerts_test.yaml"))

	server := startPrometheus(t, program)
	// egress refuses the lookup, and so has a decision to count.
	labtest.Output(t, labtest.Paddock("run", "-n", "agent-sandbox", "--", "python3", "-c", dial, "denied.example.test:80"))
	for _, query := range shippedQueries(t) {
		testenv.Eventually(t, func() error {
			result, _, _, err := server.Query(t.Context(), query, time.Time{})
			if series, _ := result.(model.Vector); len(series) == 0 {
				return errors.Join(fmt.Errorf("%s finds nothing", query), err)
			}
			return nil
		})
	}
}
