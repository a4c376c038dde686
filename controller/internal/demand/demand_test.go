package demand

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

var pool = types.NamespacedName{Name: "pool"}

// simulate sends random claims to a pool that a Sizer steers, and returns the share that found a Ready spare and the mean size.
func simulate(random *rand.Rand, perSecond float64, start time.Duration) (warm, meanSize float64) {
	const tick, ticks = 100 * time.Millisecond, 12000
	var meter Meter
	var sizer Sizer
	sizer.Started(start)
	var readyAt []time.Time
	claims, hits, sizes := 0, 0, 0
	for i, now := 0, time.Unix(0, 0); i < ticks; i, now = i+1, now.Add(tick) {
		if random.Float64() < perSecond*tick.Seconds() {
			meter.Note(pool, now)
			if claims++; len(readyAt) > 0 && !readyAt[0].After(now) {
				hits, readyAt = hits+1, readyAt[1:]
			}
		}
		size := sizer.Size(meter.Claims(pool), now, 0, 1000)
		for sizes += size; len(readyAt) < size; {
			readyAt = append(readyAt, now.Add(start))
		}
		readyAt = readyAt[:size]
	}
	return float64(hits) / float64(claims), float64(sizes) / ticks
}

func TestRandomClaimsAreWarmWithoutWaste(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	for _, perSecond := range []float64{0.1, 0.5, 3} {
		for _, start := range []time.Duration{time.Second, 5 * time.Second, 20 * time.Second} {
			warm, size := simulate(random, perSecond, start)
			if starting := perSecond * start.Seconds(); warm < 0.93 || size > 2*starting+4 {
				t.Errorf("at %v claims a second and a start of %v, %.3f were warm with %.1f members", perSecond, start, warm, size)
			}
		}
	}
}

func TestAPoolGrowsAtOnceShrinksSlowlyAndComesToRest(t *testing.T) {
	var sizer Sizer
	began := time.Unix(0, 0)
	burst := slices.Repeat([]time.Time{began}, 30)
	if size := sizer.Size(burst, began, 0, 20); size != 20 {
		t.Fatalf("after a burst of 30, a pool of at most 20 has the size %d", size)
	}
	last := 20
	for passed := time.Duration(0); passed < lastSpareFor+ShrinkEvery; passed += time.Second {
		size := sizer.Size(burst, began.Add(passed), 0, 20)
		if size > last || size < last*3/4 || (passed <= Window && size != 20) || (size == 0 && passed < lastSpareFor) {
			t.Fatalf("after %v the size went from %d to %d", passed, last, size)
		}
		last = size
	}
	if last != 0 {
		t.Errorf("the pool rests at %d", last)
	}
}

func TestTheSizeStaysWithinItsBounds(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 2))
	var meter Meter
	var sizer Sizer
	now := time.Unix(0, 0)
	for range 300 {
		now = now.Add(time.Duration(random.ExpFloat64() * float64(3*time.Second)))
		for range random.IntN(4) * random.IntN(20) {
			meter.Note(pool, now.Add(-time.Duration(random.IntN(1000))))
		}
		sizer.Started(time.Duration(1+random.IntN(600)) * time.Second)
		least, most := random.IntN(5), random.IntN(50)
		if size := sizer.Size(meter.Claims(pool), now, least, most); size < least || size > max(least, most) {
			t.Fatalf("between %d and %d, the size is %d", least, most, size)
		}
	}
}

func TestBusyNodesDoNotInflateAPool(t *testing.T) {
	var claims []time.Time
	for second := range int64(30) {
		claims = append(claims, time.Unix(2*second, 0))
	}
	sizeAfter := func(slow time.Duration) int {
		var sizer Sizer
		sizer.Started(2 * time.Second)
		for range 50 {
			sizer.Started(slow)
		}
		return sizer.Size(claims, time.Unix(60, 0), 0, 100)
	}
	if busy, swamped := sizeAfter(5*time.Second), sizeAfter(time.Minute); swamped != busy {
		t.Errorf("the pool has %d members on busy nodes, and %d on swamped ones", busy, swamped)
	}
}
