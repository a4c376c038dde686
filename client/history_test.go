package client_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

func TestHistorySaysWhatItCannotSee(t *testing.T) {
	for name, c := range map[string]struct {
		args    []string
		started time.Duration
		visits  int
		missing string
	}{
		"everything":  {[]string{"--cluster-domain=corp.internal"}, -time.Hour, 1, ""},
		"a new log":   {[]string{"--cluster-domain=corp.internal"}, time.Hour, 1, "an egress pod started then"},
		"Cilium mode": {[]string{"--fence-check-only"}, -time.Hour, 0, "in Cilium mode"},
		"no egress":   {nil, 0, 0, "no egress pod runs"},
	} {
		t.Run(name, func(t *testing.T) {
			stand, _ := start(t)
			w := &world{t: t, namespace: stand.Namespace}
			check(t, cluster.Client.Create(t.Context(), w.newSandbox("box")))
			if c.args != nil {
				w.addEgressPod(c.args, time.Now().Add(c.started))
			}
			stand.Mux.HandleFunc("/api/v1/namespaces/"+stand.Namespace+"/pods/egress/log", func(out http.ResponseWriter, _ *http.Request) {
				const line = `{"msg":"egress","verdict":"deny","namespace":%q,"sandbox":"box","host":%q,"type":"A"}` + "\n"
				for _, host := range []string{"evil.test.svc.corp.internal", "evil.test"}[:2*c.visits] {
					_, _ = io.WriteString(out, fmt.Sprintf(line, stand.Namespace, host)+fmt.Sprintf(line, "other", "theirs.test"))
				}
			})
			paddock := must(client.New(client.Options{Config: stand.Config, RouterURL: stand.Router.URL, RouterNamespace: stand.Namespace}))
			defer paddock.Close()
			sandbox := must(paddock.Attach(t.Context(), client.AttachOptions{Namespace: stand.Namespace, Name: "box"}))
			must(sandbox.Exec(t.Context(), client.Command{Args: shell("true")}))
			got := must(sandbox.History(t.Context()))
			missing := strings.Join(got.Missing, "\n")
			if len(got.Commands) != 1 || len(got.Visits) != c.visits || (missing == "") != (c.missing == "") || !strings.Contains(missing, c.missing) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func (w *world) addEgressPod(args []string, started time.Time) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: "egress", Labels: map[string]string{api.LabelComponent: "egress"}}}
	pod.Spec.Containers = []corev1.Container{{Name: "egress", Image: "egress", Args: args}}
	check(w.t, cluster.Client.Create(w.t.Context(), pod))
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(started)}}
	pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, []corev1.ContainerStatus{{Name: "egress", State: running}}
	w.writeStatus(pod)
}
