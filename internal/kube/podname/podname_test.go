package podname

import (
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestNoTwoSandboxesShareAnIdentity(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(1, 0)), map[string]bool{}
	for range 2000 {
		name := "fork" + strings.Repeat([]string{".a", "-a"}[random.IntN(2)], random.IntN(125))
		pod := Unique(&metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()})
		identity := pod[:strings.LastIndexByte(pod, '-')]
		if invalid := validation.IsDNS1123Subdomain(pod); seen[identity] || len(invalid) > 0 || len(name) < 200 && Sandbox(pod) != name {
			t.Fatalf("%s has the pod %s: shared %v, %v", name, pod, seen[identity], invalid)
		}
		seen[identity] = true
	}
}
