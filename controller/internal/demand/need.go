// Package demand works out how many spares a pool needs, from its recent claims and the time that a spare takes to start.
package demand

import (
	"math"
	"time"
)

const (
	// Window is how far back claims count.
	Window = time.Minute
	// smoothing is added to the time over which claims are counted, so that two in quick succession are not taken for a flood.
	smoothing = 10 * time.Second
	// warmShare is the share of claims that should find a spare if they come at random times.
	warmShare = 0.97
)

// Need returns the size at which a pool keeps up. The claims are in order of time.
//
// A claimed spare is replaced at once. So a claim finds the pool empty only if a whole pool's worth of claims arrived
// within the last start time. The size is therefore the larger of two counts of claims per start time: the highest that
// was seen, which covers bursts, and a likely maximum at the current rate, which covers a slow, steady stream.
func Need(claims []time.Time, now time.Time, start time.Duration) int {
	densest, rate, first := 0, 0.0, 0
	for i, at := range claims {
		if now.Sub(at) > Window {
			first = i + 1
			continue
		}
		for at.Sub(claims[first]) > start {
			first++
		}
		densest = max(densest, i-first+1)
		if since := len(claims) - i; since > 1 { // One claim alone is no stream.
			rate = max(rate, float64(since)/(now.Sub(at)+smoothing).Seconds())
		}
	}
	if densest == 0 {
		return 0
	}
	return max(densest, 1+poissonQuantile(rate*start.Seconds(), warmShare))
}

// poissonQuantile returns the least count that random arrivals with this mean stay within, with the given probability.
func poissonQuantile(mean, probability float64) int {
	// Each term is worked out from logarithms, because e^-mean is zero for a mean above some hundreds.
	count, sum := 0, math.Exp(-mean)
	for sum < probability {
		count++
		logFactorial, _ := math.Lgamma(float64(count + 1))
		sum += math.Exp(float64(count)*math.Log(mean) - mean - logFactorial)
	}
	return count
}
