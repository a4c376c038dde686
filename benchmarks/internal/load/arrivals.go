package load

import (
	"math/rand/v2"
	"time"
)

// Arrivals returns the offsets of a Poisson process that spends one step at each rate, in arrivals a second.
func Arrivals(seed uint64, step time.Duration, rates ...float64) (offsets []time.Duration) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i, rate := range rates {
		gap := func() time.Duration { return time.Duration(random.ExpFloat64() / rate * float64(time.Second)) }
		for at := gap(); at < step; at += gap() {
			offsets = append(offsets, time.Duration(i)*step+at)
		}
	}
	return offsets
}
