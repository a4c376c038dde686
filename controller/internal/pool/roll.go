package pool

import (
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
)

// evictOldEvery is the pause between deleting old members to make room. It lets a new member take the freed room.
const evictOldEvery = 10 * time.Second

// planRollingUpdate returns the members that count towards the pool's size, and the old members to delete now. Without
// a rolling update, all members count. With one, only those of the current template do, so that a full set of new ones
// is started.
//
// An old member stays while it stands in for a new one that is not Ready. If the namespace has no room for a new one,
// old members are deleted one at a time.
func (p *pass) planRollingUpdate() (current, expendable []*agents.Sandbox) {
	if p.pool.Annotations[api.AnnotationRollingUpdate] != "true" {
		return p.members, nil
	}
	var old []*agents.Sandbox
	ready, leaving, noRoom := 0, false, p.refusal != nil
	for _, member := range p.members {
		switch {
		case blueprint.MadeAt(member, p.revision):
			current, noRoom = append(current, member), noRoom || !hasRoom(member)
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
	keep := min(len(old), max(p.size-ready, 0))
	if noRoom && !leaving && keep == len(old) && p.now.Sub(p.evictedOldAt) > evictOldEvery {
		keep, p.evictedOldAt = max(keep-1, 0), p.now
	}
	if noRoom && keep > 0 {
		p.again(evictOldEvery)
	}
	return current, append(expendable, old[keep:]...)
}
