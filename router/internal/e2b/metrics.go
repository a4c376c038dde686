package e2b

import (
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type metric struct {
	Timestamp     time.Time `json:"timestamp"`
	TimestampUnix int64     `json:"timestampUnix"`
	CPUCount      int64     `json:"cpuCount"`
	CPUUsedPct    float64   `json:"cpuUsedPct"`
	MemUsed       int64     `json:"memUsed"`
	MemCache      int64     `json:"memCache"`
	MemTotal      int64     `json:"memTotal"`
	DiskUsed      int64     `json:"diskUsed"`
	DiskTotal     int64     `json:"diskTotal"`
}

// metrics gives one sample, taken now, since Paddock keeps no history. It gives none of a sandbox that is stopped,
// or for a period that does not include the present.
func (a *API) metrics(c *call) error {
	s, err := a.find(c)
	if err != nil {
		return err
	}
	q, now := query{values: c.URL.Query()}, time.Now().UTC()
	// A caller's "now" is in whole seconds, by another clock.
	const slack = 5
	start, end := q.number("start", 0), q.number("end", now.Unix())
	if q.err != nil {
		return q.err
	}
	if api.PhaseOf(s.Status.Conditions) != api.PhaseRunning || start > now.Unix()+slack || end < now.Unix()-slack {
		return c.reply(http.StatusOK, []metric{})
	}
	var usage guestwire.Usage
	if err := a.askGuest(c.Context(), s, http.MethodGet, guestwire.UsagePath, nil, &usage); err != nil {
		return err
	}
	cpus := max(s.Size.CPUCount, 1)
	return c.reply(http.StatusOK, []metric{{
		Timestamp: now, TimestampUnix: now.Unix(), CPUCount: cpus, CPUUsedPct: 100 * usage.CPUCores / float64(cpus),
		MemUsed: usage.MemoryUsed, MemCache: usage.MemoryCache, MemTotal: usage.MemoryLimit,
		DiskUsed: usage.DiskUsed, DiskTotal: usage.DiskLimit,
	}})
}
