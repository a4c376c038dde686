package admit

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// passLife is how long a place that was given out counts as taken while the cache does not show it so.
const passLife = 5 * time.Second

// line gives out a limited number of places, first come first served.
type line struct {
	waiting []types.NamespacedName
	// passes has the places that were given out and that the cache does not show as taken yet.
	passes map[types.UID]pass
}

type pass struct {
	key types.NamespacedName
	end time.Time
}

// enter reports whether a holder gets one of the free places. The count of those must allow for the passes.
func (l *line) enter(key types.NamespacedName, holder types.UID, free int, now time.Time) bool {
	ahead := slices.Index(l.waiting, key)
	if ahead < 0 {
		ahead = len(l.waiting)
	}
	if _, has := l.passes[holder]; !has && ahead >= free {
		return false
	}
	if l.passes == nil {
		l.passes = map[types.UID]pass{}
	}
	l.passes[holder] = pass{key, now.Add(passLife)}
	return true
}

// unseen counts the passes that are still needed, and drops the others. One does not lapse while its holder waits in the next line.
func (l *line) unseen(now time.Time, places map[types.NamespacedName]place, shown func(types.UID) bool) int {
	for holder, pass := range l.passes {
		if next := places[pass.key].line; shown(holder) || (now.After(pass.end) && (next == nil || next == l)) {
			delete(l.passes, holder)
		}
	}
	return len(l.passes)
}

// next returns those whose turn it is.
func (l *line) next(free int) []types.NamespacedName {
	return l.waiting[:min(max(free, 0), len(l.waiting))]
}

func (l *line) empty() bool { return len(l.waiting) == 0 && len(l.passes) == 0 }
