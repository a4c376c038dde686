package falco

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/falcotest"
	"github.com/paddock-sandbox/paddock/node/internal/alert"
)

type onePod struct{ client.Reader }

func (onePod) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*corev1.PodList).Items = []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{UID: "ours"},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{ContainerID: "containerd://0123456789abcdef"}}},
	}}
	return nil
}

func newIntake() (*Intake, chan alert.Match) {
	reports := make(chan alert.Match, 16)
	return NewIntake(onePod{}, func(_ *corev1.Pod, match alert.Match) { reports <- match }, prometheus.NewRegistry()), reports
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectTheAlert(t *testing.T, got alert.Match) {
	t.Helper()
	maps.DeleteFunc(got.Fields, func(_, value string) bool { return value == "" })
	if want := (alert.Match{
		Source: v1alpha1.SourceFalco, Rule: falcotest.Rule, Priority: v1alpha1.PriorityCritical, Tags: []string{"T1496", "paddock"},
		Fields: map[string]string{"evt.time": "1767268800000000001", "proc.cmdline": "xmrig", "k8s.pod.uid": "ours"},
	}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOnlyTheHolderOfTheCredentialCanPost(t *testing.T) {
	intake, reports := newIntake()
	dir, listener := t.TempDir(), must(net.Listen("tcp", "127.0.0.1:0"))
	credential := must(Credential(dir, "localhost"))
	go func() { _ = intake.ServeHTTPS(t.Context(), listener, credential) }()
	post := func(body string, as ...tls.Certificate) int {
		config := &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool(), Certificates: as}
		config.RootCAs.AddCert(credential.Leaf)
		caller := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		resp, err := caller.Post("https://"+listener.Addr().String(), "application/json", strings.NewReader(body))
		if err != nil {
			return 0
		}
		defer resp.Body.Close()
		return resp.StatusCode
	}
	good, afterRestart := falcotest.Post("ours"), must(Credential(dir, "localhost"))
	if anonymous, forged := post(good), post(good, must(Credential(t.TempDir(), "localhost"))); anonymous != 0 || forged != 0 {
		t.Errorf("strangers got %d and %d", anonymous, forged)
	}
	for body, want := range map[string]int{
		"plain text": 400, strings.Replace(good, `"Critical"`, `"Grave"`, 1): 400, good + strings.Repeat(" ", maxPost): 400,
		falcotest.Post("another node's"): 200, falcotest.Post(""): 200, strings.Replace(good, `"paddock"`, `"stock"`, 1): 200,
	} {
		if got := post(body, afterRestart); got != want || len(reports) > 0 {
			t.Fatalf("%.300s: got %d and %d alerts, want %d and none", body, got, len(reports), want)
		}
	}
	if post(good, afterRestart) != http.StatusOK || post(strings.Replace(good, `"k8s.pod.uid":"ours"`, `"container.id":"0123456789ab"`, 1), afterRestart) != http.StatusOK || len(reports) != 2 {
		t.Fatalf("got %d alerts, want 2", len(reports))
	}
	expectTheAlert(t, <-reports)
}

func TestGRPCReconnects(t *testing.T) {
	intake, reports := newIntake()
	socket := filepath.Join(t.TempDir(), "s")
	go intake.Subscribe(t.Context(), socket)
	for range 2 {
		stop := falcotest.Serve(t, socket, falcotest.Response("another node's"), falcotest.Response("ours"))
		expectTheAlert(t, <-reports)
		stop()
	}
}

func FuzzParsePost(f *testing.F) {
	f.Add([]byte(falcotest.Post("ours")))
	f.Fuzz(func(t *testing.T, body []byte) {
		intake, _ := newIntake()
		match := parsePost(body)
		if intake.take(t.Context(), match) == accepted && match.Fields["k8s.pod.uid"] != "ours" && !strings.HasPrefix(match.Fields["container.id"], "0123456789ab") {
			t.Errorf("%q was taken for the pod", body)
		}
	})
}
