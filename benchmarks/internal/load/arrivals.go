package load

import (
	"math/rand/v2"
	"time"
)

// Arrivals returns random (Poisson) arrival times, as offsets from the start. Each of the rates, in arrivals a second,
// applies in turn for the duration step.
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
