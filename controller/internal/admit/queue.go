package admit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// grantTTL is how long a granted slot counts as taken while the cache does not show it in use.
const grantTTL = 5 * time.Second

// queue grants a limited number of slots, first come first served.
type queue struct {
	waiting []types.NamespacedName
	// grants holds the slots that were granted but that the cache does not show in use yet.
	grants map[types.UID]grant
}

type grant struct {
	key types.NamespacedName
	end time.Time
}

// enter reports whether a holder gets one of the free slots. The caller must already have subtracted the grants from
// free.
func (q *queue) enter(key types.NamespacedName, holder types.UID, free int, now time.Time) bool {
	ahead := slices.Index(q.waiting, key)
	if ahead < 0 {
		ahead = len(q.waiting)
	}
	if _, has := q.grants[holder]; !has && ahead >= free {
		return false
	}
	if q.grants == nil {
		q.grants = map[types.UID]grant{}
	}
	q.grants[holder] = grant{key, now.Add(grantTTL)}
	return true
}

// unseen drops the grants that have expired or that the cache now shows, and counts the rest. A grant does not expire
// while its holder waits in another queue.
func (q *queue) unseen(now time.Time, places map[types.NamespacedName]place, shown func(types.UID) bool) int {
	for holder, grant := range q.grants {
		if next := places[grant.key].queue; shown(holder) || (now.After(grant.end) && (next == nil || next == q)) {
			delete(q.grants, holder)
		}
	}
	return len(q.grants)
}

// next returns those whose turn it is.
func (q *queue) next(free int) []types.NamespacedName {
	return q.waiting[:min(max(free, 0), len(q.waiting))]
}

func (q *queue) empty() bool { return len(q.waiting) == 0 && len(q.grants) == 0 }
