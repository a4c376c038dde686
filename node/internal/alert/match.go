package alert

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// The limits of a SandboxAlert's schema, and the length of a field's value.
const maxRule, maxTags, maxTag, maxFields, maxValue = 128, 16, 64, 24, 512

// Match is a rule that has matched.
type Match struct {
	Source   v1alpha1.AlertSource
	Rule     string
	Priority v1alpha1.Priority
	Tags     []string
	Fields   map[string]string
}

// object builds the SandboxAlert for a match, truncating each field so that the API server cannot reject it.
func (m Match) object(pod *corev1.Pod, now time.Time) *v1alpha1.SandboxAlert {
	owner := ownership.Sandbox(pod)
	spec := v1alpha1.SandboxAlertSpec{
		SandboxName: owner.Name, SandboxUID: owner.UID, PodName: pod.Name, PodUID: pod.UID, NodeName: pod.Spec.NodeName,
		Time: metav1.NewMicroTime(now), Source: m.Source, Rule: printable(m.Rule, maxRule),
		Priority: m.Priority, Fields: map[string]string{},
	}
	for _, tag := range m.Tags[:min(len(m.Tags), maxTags)] {
		spec.Tags = append(spec.Tags, printable(tag, maxTag))
	}
	for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
		if value := m.Fields[name]; value != "" && len(spec.Fields) < maxFields {
			spec.Fields[printable(name, maxTag)] = printable(value, maxValue)
		}
	}
	// The name is ours, so that a retry cannot make a second alert.
	name := strings.TrimRight(owner.Name[:min(len(owner.Name), 200)], ".-") + "-" + rand.String(8)
	return &v1alpha1.SandboxAlert{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: spec}
}

// printable sanitizes and truncates text from a sandbox, so that it cannot send escape sequences to the reader's
// terminal.
func printable(text string, limit int) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == unicode.ReplacementChar {
			return '?'
		}
		return r
	}, strings.Clone(text[:min(len(text), limit)]))
}
