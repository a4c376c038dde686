package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
)

// These are the quantities that scenarios measure. Reports are compared by matching these names.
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
	WakeAlone    = Quantity{Name: "wake, one at a time", Unit: "ms"}
	WakeP99      = Quantity{Name: "wake p99", Unit: "ms"}
	Restore      = Quantity{Name: "plain restore", Unit: "ms"}
	WakeRatio    = Quantity{Name: "wake p50 to limit", Unit: "× plain restore"}
	WakeP99Ratio = Quantity{Name: "wake p99 to limit", Unit: "× plain restore"}
	Fork         = Quantity{Name: "fork", Unit: "ms"}
	FallAsleep   = Quantity{Name: "falling asleep", Unit: "ms"}
	SnapshotSize = Quantity{Name: "snapshot", Unit: "MiB"}
	MemoryFreed  = Quantity{Name: "memory freed", Unit: "MiB", HigherIsBetter: true}

	WithGuest  = Quantity{Name: "p50 with the guest", Unit: "ms"}
	GuestRatio = Quantity{Name: "guest ratio", Unit: "× without the guest"}
	Restarts   = Quantity{Name: "container restarts", Unit: "restarts"}
	WholeRun   = Quantity{Name: "claim, command and release", Unit: "ms"}

	BarePodRate = Quantity{Name: "bare pods", Unit: "pods/s", HigherIsBetter: true}
	StreamRate  = Quantity{Name: "stream", Unit: "claims/s", HigherIsBetter: true}

	RefillAlone  = Quantity{Name: "refill alone", Unit: "s"}
	RefillBeside = Quantity{Name: "slowest refill beside a burst", Unit: "s"}
	RefillAdded  = Quantity{Name: "added to a refill", Unit: "s"}

	ServedReady = Quantity{Name: "served a Ready spare", Unit: "%", HigherIsBetter: true}
	Idle        = Quantity{Name: "idle", Unit: "pod-seconds"}
	FixedSize   = Quantity{Name: "smallest fixed pool", Unit: "sandboxes"}
	FixedReady  = Quantity{Name: "fixed pool served a Ready spare", Unit: "%", HigherIsBetter: true}
	FixedIdle   = Quantity{Name: "fixed pool idle", Unit: "pod-seconds"}
	IdleRatio   = Quantity{Name: "idle ratio", Unit: "× fixed pool"}

	Held           = Quantity{Name: "held", Unit: "sandboxes", HigherIsBetter: true}
	Requests       = Quantity{Name: "requests sent", Unit: "requests", HigherIsBetter: true}
	FailedRequests = Quantity{Name: "failed requests", Unit: "requests"}
	WrongState     = Quantity{Name: "failed with the wrong state", Unit: "requests"}
	MostAwake      = Quantity{Name: "most awake", Unit: "sandboxes"}
	AwakeRatio     = Quantity{Name: "awake ratio", Unit: "× maxAwake"}
	DiskEach       = Quantity{Name: "disk per sleeper", Unit: "MiB"}
	MemoryEach     = Quantity{Name: "memory per awake sandbox", Unit: "MiB"}
	NodeAgent      = Quantity{Name: "node agent memory", Unit: "MiB"}
)

// Of gives the quantity a value.
func (q Quantity) Of(value float64) Figure { return Figure{q, value} }

// Title returns the quantity's name, followed by the size at which it was measured if it has one, as in "p99 at 500".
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

// number formats a value with three significant digits. From 100 up, it rounds to a whole number instead.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}
