package pool

import (
	"slices"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
)

// makeWayEvery lets a new member take the room that an old one has left, before the next old one goes.
const makeWayEvery = 10 * time.Second

// setOldAside starts a rolling update. It takes the members of an earlier template out of p.members, so that a full set
// of new ones is started, and returns those of them that can go now.
//
// An old member stays while it stands in for a new one that is not Ready. If the namespace has no room for a new one,
// one old member at a time makes way.
func (p *pass) setOldAside() (expendable []*agents.Sandbox) {
	if p.pool.Annotations[api.AnnotationRollingUpdate] != "true" {
		return nil
	}
	var old, current []*agents.Sandbox
	ready, leaving, cramped := 0, false, p.refusal != nil
	for _, member := range p.members {
		switch {
		case blueprint.MadeAt(member, p.revision):
			current, cramped = append(current, member), cramped || !hasRoom(member)
			if isReady(member) {
				ready++
			}
		case p.offLimits(member):
			leaving = leaving || member.DeletionTimestamp != nil
		case isReady(member):
			old = append(old, member)
		default:
			expendable = append(expendable, member)
		}
	}
	p.members = slices.Clip(current)
	keep := min(len(old), max(p.size-ready, 0))
	if cramped && !leaving && keep == len(old) && p.now.Sub(p.madeWayAt) > makeWayEvery {
		keep, p.madeWayAt = max(keep-1, 0), p.now
	}
	if cramped && keep > 0 {
		p.again(makeWayEvery)
	}
	return append(expendable, old[keep:]...)
}
