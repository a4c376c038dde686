package doctor

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func TestMemorySleepNeedsALabelledNode(t *testing.T) {
	kube := testenv.Start(t).Client
	expect := func(flag string, want Status) {
		t.Helper()
		e := &exam{Options: Options{Kube: kube}, settings: new(release.SettingsOf(corev1.Container{Args: []string{flag}}))}
		e.run(t.Context(), check{"sleep", nil, (*exam).checkSleep})
		if got := e.report.Findings; len(got) != 1 || got[0].Status != want {
			t.Errorf("%s: got %+v, want %s", flag, got, want)
		}
	}
	expect("--memory-sleep=false", OK)
	expect("--memory-sleep=true", Warning)
	if err := kube.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "wrapped", Labels: map[string]string{api.LabelMemorySleep: "true"}}}); err != nil {
		t.Fatal(err)
	}
	expect("--memory-sleep=true", OK)
}
