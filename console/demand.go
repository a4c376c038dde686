package console

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
)

const (
	// demandMinutes is how far back the overview looks.
	demandMinutes = 60
	// maxRemembered is an hour of claims at over 50 a second. Later ones go uncounted until there is room.
	maxRemembered = 200_000
)

// demand remembers the last hour's claims, also after they have been deleted. The zero value is ready for use.
type demand struct {
	mu       sync.Mutex
	claims   map[types.UID]seenClaim
	prunedAt time.Time
}

type seenClaim struct {
	namespace, pool, template string
	created                   time.Time
	// warm and took are known once served is set.
	served, warm bool
	took         time.Duration
}

// minutesAgo counts whole minutes of the clock, so that a chart's bars keep their heights as they move along.
func (c seenClaim) minutesAgo(now time.Time) int {
	return max(int(now.Truncate(time.Minute).Sub(c.created.Truncate(time.Minute))/time.Minute), 0)
}

func (d *demand) note(claim *extensions.SandboxClaim, now time.Time) {
	seen := seenClaim{
		namespace: claim.Namespace, pool: claim.Spec.WarmPoolRef.Name, template: claim.Spec.SandboxTemplateRef.Name,
		created: claim.CreationTimestamp.Time,
	}
	seen.warm, seen.took, seen.served = api.ServedOf(claim.Status.Conditions)
	// A fork takes nothing from a pool.
	if seen.minutesAgo(now) >= demandMinutes || claim.Annotations[api.AnnotationSnapshot] != "" {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.claims == nil {
		d.claims = map[types.UID]seenClaim{}
	}
	if now.Sub(d.prunedAt) > time.Minute {
		d.prunedAt = now
		maps.DeleteFunc(d.claims, func(_ types.UID, old seenClaim) bool { return old.minutesAgo(now) >= demandMinutes })
	}
	if _, known := d.claims[claim.UID]; known || len(d.claims) < maxRemembered {
		d.claims[claim.UID] = seen
	}
}

// recent returns the last hour's claims by namespace.
func (d *demand) recent(now time.Time) map[string][]seenClaim {
	d.mu.Lock()
	defer d.mu.Unlock()
	byNamespace := map[string][]seenClaim{}
	for _, claim := range d.claims {
		if claim.minutesAgo(now) < demandMinutes {
			byNamespace[claim.namespace] = append(byNamespace[claim.namespace], claim)
		}
	}
	return byNamespace
}

// service sums up how claims were served. Only Claims is set if none has been served yet.
type service struct {
	Claims, Served, WarmPercent int
	Median, P99                 time.Duration
}

func serviceOf(claims []seenClaim) service {
	var times []time.Duration
	warm := 0
	for _, claim := range claims {
		if claim.served {
			times = append(times, claim.took)
		}
		if claim.warm {
			warm++
		}
	}
	s := service{Claims: len(claims), Served: len(times)}
	if len(times) > 0 {
		slices.Sort(times)
		// The nearest rank is used, so that each figure is the time of a real claim.
		percentile := func(p int) time.Duration { return readable(times[(len(times)*p+99)/100-1]) }
		s.WarmPercent, s.Median, s.P99 = 100*warm/len(times), percentile(50), percentile(99)
	}
	return s
}

func readable(d time.Duration) time.Duration {
	if d >= time.Second {
		return d.Round(100 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}

// chart has a bar for each minute in which there were claims. Its units are minutes across and claims up.
type chart struct {
	Bars []bar
	Peak int
}

type bar struct {
	X, Claims, Warm int
	At              time.Time
}

func chartOf(claims []seenClaim, now time.Time) chart {
	var bars [demandMinutes]bar
	for _, claim := range claims {
		x := demandMinutes - 1 - claim.minutesAgo(now)
		bars[x].X, bars[x].At = x, claim.created
		if bars[x].Claims++; claim.warm {
			bars[x].Warm++
		}
	}
	var c chart
	for _, b := range bars {
		if b.Claims > 0 {
			c.Bars, c.Peak = append(c.Bars, b), max(c.Peak, b.Claims)
		}
	}
	return c
}
