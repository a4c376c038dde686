package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// What scenarios measure. Reports are compared by these names.
var (
	P50         = Quantity{Name: "p50", Unit: "ms"}
	P99         = Quantity{Name: "p99", Unit: "ms"}
	Slowest     = Quantity{Name: "slowest", Unit: "ms"}
	Failed      = Quantity{Name: "failed", Unit: "claims"}
	Cold        = Quantity{Name: "cold", Unit: "claims"}
	ServedWarm  = Quantity{Name: "served warm", Unit: "%", HigherIsBetter: true}
	Depth       = Quantity{Name: "fewest spares", Unit: "sandboxes", HigherIsBetter: true}
	Throughput  = Quantity{Name: "throughput", Unit: "claims/s", HigherIsBetter: true}
	Writes      = Quantity{Name: "writes per claim", Unit: "writes"}
	Fill        = Quantity{Name: "pool fill", Unit: "s"}
	Answering   = Quantity{Name: "answering at once", Unit: "sandboxes", HigherIsBetter: true}
	Takeover    = Quantity{Name: "new leader", Unit: "s"}
	Controller  = Quantity{Name: "controller memory", Unit: "MiB"}
	Router      = Quantity{Name: "router memory", Unit: "MiB"}
	RoutedRate  = Quantity{Name: "routed rate", Unit: "requests/s", HigherIsBetter: true}
	DirectRate  = Quantity{Name: "direct rate", Unit: "requests/s", HigherIsBetter: true}
	RoutedBytes = Quantity{Name: "routed stream", Unit: "MiB/s", HigherIsBetter: true}
	DirectBytes = Quantity{Name: "direct stream", Unit: "MiB/s", HigherIsBetter: true}
	AddedDelay  = Quantity{Name: "added latency", Unit: "ms"}

	ByKey    = Quantity{Name: "by API key", Unit: "ms"}
	BySDK    = Quantity{Name: "by Go SDK", Unit: "ms"}
	KeyRatio = Quantity{Name: "key ratio", Unit: "× Go SDK"}

	WarmCell      = Quantity{Name: "first cell, warm", Unit: "ms"}
	WarmCellRatio = Quantity{Name: "first cell ratio", Unit: "× cold start"}

	ColdStart    = Quantity{Name: "cold start", Unit: "ms"}
	Wake         = Quantity{Name: "wake", Unit: "ms"}
	WakeRatio    = Quantity{Name: "wake ratio", Unit: "× cold start"}
	FallAsleep   = Quantity{Name: "falling asleep", Unit: "ms"}
	SnapshotSize = Quantity{Name: "snapshot", Unit: "MiB"}
	MemoryFreed  = Quantity{Name: "memory freed", Unit: "MiB", HigherIsBetter: true}
)

// Of gives the quantity a value.
func (q Quantity) Of(value float64) Figure { return Figure{q, value} }

// Title tells apart the points of a scale curve.
func (q Quantity) Title() string {
	if q.At == 0 {
		return q.Name
	}
	return fmt.Sprintf("%s at %d", q.Name, q.At)
}

func (f Figure) String() string { return f.Title() + " " + number(f.Value) + " " + f.Unit }

// String gives the median and, if the runs differ, their range.
func (m Metric) String() string {
	low, high := number(slices.Min(m.Runs)), number(slices.Max(m.Runs))
	if low == high {
		return number(m.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", number(m.Median), low, high)
}

// Percentile returns the smallest sample that at least percent of all samples don't exceed.
func Percentile(samples []float64, percent int) float64 {
	rank := (len(samples)*percent + 99) / 100
	return slices.Sorted(slices.Values(samples))[max(rank, 1)-1]
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// number keeps three significant digits, and every whole one.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
