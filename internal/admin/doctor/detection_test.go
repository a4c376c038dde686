package doctor

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestAResponseNeedsDetection(t *testing.T) {
	cluster := testenv.Start(t)
	policy := &v1alpha1.SandboxPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace(t), Name: "default"}}
	policy.Spec.OnAlert.Response = v1alpha1.ResponseQuarantine
	for _, want := range []Status{OK, Warning} {
		e := &exam{Options: Options{Kube: cluster.Client}}
		e.Router.Namespace = policy.Namespace
		e.run(t.Context(), check{"detection", nil, (*exam).checkDetection})
		if got := e.report.Findings; len(got) != 1 || got[0].Status != want {
			t.Errorf("got %+v, want %s", got, want)
		}
		if want == OK {
			if err := cluster.Client.Create(t.Context(), policy); err != nil {
				t.Fatal(err)
			}
		}
	}
}
