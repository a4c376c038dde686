package queue

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/builder/internal/job"
)

// place is what a running build holds exclusively: its template's name, and one of its namespace's slots.
type place struct {
	namespace, template string
	slot                int
}

// assign returns a place for each build that can start now, so that no more than most run in all. The builds must be
// sorted oldest first. Those of one template then run in order, and the newest writes the template last.
func assign(builds []*v1alpha1.SandboxBuild, taken map[types.UID]place, most int) map[*v1alpha1.SandboxBuild]place {
	templates, slots := map[place]bool{}, map[place]bool{}
	take := func(p place) {
		templates[place{namespace: p.namespace, template: p.template}], slots[place{namespace: p.namespace, slot: p.slot}] = true, true
	}
	for _, p := range taken {
		take(p)
	}
	assigned := map[*v1alpha1.SandboxBuild]place{}
	for _, build := range builds {
		p := place{namespace: build.Namespace, template: build.Spec.Template}
		if _, runs := taken[build.UID]; runs || templates[p] || len(slots) >= most {
			continue
		}
		for p.slot < job.Slots && slots[place{namespace: p.namespace, slot: p.slot}] {
			p.slot++
		}
		if p.slot < job.Slots {
			take(p)
			assigned[build] = p
		}
	}
	return assigned
}
