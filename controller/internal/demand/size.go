package demand

import "time"

const (
	// ShrinkEvery is the time between the steps in which a pool gives up spares that it no longer needs.
	ShrinkEvery = 10 * time.Second
	// lastSpareFor is how long a pool that may rest at zero keeps one spare, for claims that come minutes apart.
	lastSpareFor = 10 * time.Minute
	// assumedStart is the start time that is assumed until one has been measured.
	assumedStart = 3 * time.Second
)

// Sizer follows the demand on one pool. The zero Sizer has seen nothing yet.
type Sizer struct {
	size int
	// neededAt is when the size last changed, or when demand last required all of it.
	neededAt time.Time
	// usual is a moving average of the times that spares took to start, and quickest the least of them.
	usual, quickest time.Duration
}

// Started notes how long a spare took to become Ready.
func (s *Sizer) Started(took time.Duration) {
	if s.usual == 0 {
		s.usual, s.quickest = took, took
	}
	s.usual, s.quickest = (3*s.usual+took)/4, min(s.quickest, took)
}

// Resume takes up from a size that an earlier leader chose.
func (s *Sizer) Resume(size int, now time.Time) { s.size, s.neededAt = size, now.Add(Window) }

// Reset forgets the size, but not how long spares take to start.
func (s *Sizer) Reset() { s.size = 0 }

// Size returns how many members the pool should have now. It grows at once, and shrinks by a quarter at each step.
func (s *Sizer) Size(claims []time.Time, now time.Time, least, most int) int {
	// Starts that are much slower than the quickest mean busy nodes, which more spares would only slow down further.
	start := min(s.usual, 2*s.quickest)
	if start == 0 {
		start = assumedStart
	}
	need := max(Need(claims, now, start), least)
	if len(claims) > 0 && now.Sub(claims[len(claims)-1]) < lastSpareFor {
		need = max(need, 1)
	}
	switch {
	case need >= s.size:
		s.size, s.neededAt = need, now
	case now.Sub(s.neededAt) >= ShrinkEvery:
		s.size, s.neededAt = max(need, s.size-(s.size+3)/4), now
	}
	s.size = min(s.size, max(most, least))
	return s.size
}

// Reserve returns the fewest members with which a pool can delay its refill without making any claim start cold. known
// is false until a spare's start has been measured.
func (s *Sizer) Reserve(claims []time.Time, now time.Time) (reserve int, known bool) {
	return Need(claims, now, 2*s.quickest+time.Second), s.quickest > 0
}
