package alert

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/internal/wire/alertwire"
)

func podIn(namespace, name string) *corev1.Pod {
	owner := metav1.OwnerReference{APIVersion: agents.GroupVersion.String(), Kind: "Sandbox", Name: name, UID: "sandbox", Controller: new(true)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + name), OwnerReferences: []metav1.OwnerReference{owner}},
		Spec:       corev1.PodSpec{NodeName: "node"},
	}
}

var match = Match{Source: v1alpha1.SourceGVisor, Rule: "rule", Priority: v1alpha1.PriorityWarning}

// outage takes alerts except in the namespace "stuck".
type outage struct {
	client.Writer
}

func (*outage) Create(_ context.Context, alert client.Object, _ ...client.CreateOption) error {
	if alert.GetNamespace() == "stuck" {
		return errors.New("no answer")
	}
	return nil
}

func (r *Reporter) count(outcome string) int {
	return int(testutil.ToFloat64(r.matches.WithLabelValues(outcome)))
}

func TestFloodIsBoundedAndHidesNoNeighbour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		r := NewReporter(ctx, &outage{}, prometheus.NewRegistry())
		for i := range 2000 {
			r.Report(podIn("stuck", fmt.Sprint("pod", i)), match)
			synctest.Wait()
		}
		// Alerts go out after 0, 10, 30, 70, 150 and 310 seconds.
		for range 600 {
			r.Report(podIn("other", "noisy"), match)
			time.Sleep(time.Second)
		}
		if got := fmt.Sprint(r.count(reported), r.count(repeated), r.count(overflow)); got != fmt.Sprint(6, 594, 2000-maxWaitingPerNamespace-1) {
			t.Errorf("reported, repeated and overflow are %s", got)
		}
		stop()
		time.Sleep(time.Minute)
	})
}

func TestAPodIsStoppedBeforeAnAlertThatWillStopIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewReporter(t.Context(), &outage{}, prometheus.NewRegistry())
		held := map[string]<-chan struct{}{}
		r.Hold = func(_ context.Context, pod *corev1.Pod, _ string, posted <-chan struct{}) <-chan struct{} {
			held[pod.Namespace] = posted
			return make(chan struct{}) // A stop that hangs must not keep the alert back for long.
		}
		for namespace, lowest := range map[string]v1alpha1.Priority{"none": "", "higher": v1alpha1.PriorityError, "stops": match.Priority} {
			pod := podIn(namespace, "pod")
			alertwire.SetStopPriority(&pod.ObjectMeta, lowest)
			r.Report(pod, match)
		}
		if synctest.Wait(); len(held) != 1 || held["stops"] == nil || r.count(reported) != 2 {
			t.Fatalf("held %v, and reported %d", held, r.count(reported))
		}
		<-held["stops"]
		if synctest.Wait(); r.count(reported) != 3 {
			t.Errorf("reported %d", r.count(reported))
		}
	})
}

func TestNoMatchMakesTheAPIServerRefuse(t *testing.T) {
	cluster := testenv.Start(t)
	hostile := Match{Source: v1alpha1.SourceFalco, Rule: strings.Repeat("é", 999), Priority: v1alpha1.PriorityError, Fields: map[string]string{}}
	for i := range 100 {
		hostile.Tags = append(hostile.Tags, strings.Repeat("\xff", 99))
		hostile.Fields[fmt.Sprint(i)] = "\x1b[2J\x00\n" + strings.Repeat("x", 1<<16)
	}
	alert := hostile.object(podIn(cluster.Namespace(t), strings.Repeat("a", 199)+"."+strings.Repeat("b", 53)), time.Now())
	if err := cluster.Client.Create(t.Context(), alert); err != nil || !strings.HasPrefix(alert.Spec.Fields["0"], "?[2J??x") {
		t.Fatalf("got %v, and %.20q", err, alert.Spec.Fields["0"])
	}
	alert.Spec.Rule = "another"
	if err := cluster.Client.Update(t.Context(), alert); !apierrors.IsInvalid(err) {
		t.Errorf("rewriting the record gave %v", err)
	}
}
