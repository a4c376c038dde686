package isolation

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

const enforceBaseline = `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":"baseline"}}}`

// makeAdmissible relaxes a pod's namespace to the baseline Pod Security Standard, if a stricter one refuses the pod.
// Other namespaces keep the cluster's default, because enforcing baseline there could block an unsafe pod and so hide a
// fault that a case should find.
func makeAdmissible(t *suite.T, pod *corev1.Pod) {
	refusal := dryRun(t, pod)
	if !strings.Contains(answer(refusal), "violates PodSecurity") {
		return
	}
	_, err := t.Cluster.Clientset.CoreV1().Namespaces().Patch(t.Ctx, pod.Namespace, types.MergePatchType, []byte(enforceBaseline), metav1.PatchOptions{})
	if err == nil {
		err = t.Poll(settle, func() error { return dryRun(t, pod) })
	}
	if err != nil {
		t.NotRun(fmt.Sprintf("needs a namespace with the baseline Pod Security Standard: %v; labelling it did not help: %v", refusal, err))
	}
}
