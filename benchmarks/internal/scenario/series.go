package scenario

import (
	"math"
	"time"

	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
)

// follow samples count at each interval until stop is called. stop returns the time series and its integral over time,
// such as pod-seconds.
func follow(name string, interval time.Duration, count func() int) (stop func() (report.Series, float64)) {
	series, integral := report.Series{Name: name}, 0.0
	stopping, stopped := make(chan struct{}), make(chan struct{})
	began := time.Now()
	go func() {
		defer close(stopped)
		for ending := false; !ending; {
			from, value := time.Since(began).Seconds(), float64(count())
			select {
			case <-time.After(interval):
			case <-stopping:
				ending = true
			}
			to := time.Since(began).Seconds()
			integral += value * (to - from)
			// While the value stays the same, keep only the first and the last point, so that reports stay small.
			if n := len(series.Points); n == 0 || series.Points[n-1][1] != value {
				start := [2]float64{math.Round(from*10) / 10, value}
				series.Points = append(series.Points, start, start)
			}
			series.Points[len(series.Points)-1][0] = math.Round(to*10) / 10
		}
	}()
	return func() (report.Series, float64) {
		close(stopping)
		<-stopped
		return series, integral
	}
}
