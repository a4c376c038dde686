package console

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/internal/admin/doctor"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
)

const (
	// probeTimeout is for each of doctor's sandboxes, as in `paddock doctor`.
	probeTimeout = 3 * time.Minute
	// examTimeout bounds a whole run.
	examTimeout = 15 * time.Minute
)

// health holds doctor's latest run, which goes on in the background. The zero value has had none.
type health struct {
	mu     sync.Mutex
	latest exam
}

type exam struct {
	Began           time.Time
	Running, Probed bool
	Findings        []doctor.Finding
	Err             error
}

// Count returns how many findings have a status.
func (e exam) Count(status doctor.Status) int {
	return len(slices.DeleteFunc(slices.Clone(e.Findings), func(f doctor.Finding) bool { return f.Status != status }))
}

func (h *health) update(change func(*exam)) exam {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.latest)
	return h.latest
}

// healthPage starts the checks that only read, if none has run yet.
func (c *Console) healthPage(context.Context, *http.Request) (page, error) {
	latest := c.health.update(func(e *exam) {
		if e.Began.IsZero() {
			c.startExam(e, false)
		}
	})
	worstFirst := []doctor.Status{doctor.Failed, doctor.Warning, doctor.OK, doctor.Skipped}
	latest.Findings = slices.SortedStableFunc(slices.Values(latest.Findings), func(a, b doctor.Finding) int {
		return slices.Index(worstFirst, a.Status) - slices.Index(worstFirst, b.Status)
	})
	return page{Template: "health", Title: "Health", Section: "health", Refresh: refreshWatched, Data: latest}, nil
}

func (c *Console) examine(_ context.Context, r *http.Request) (result outcome, err error) {
	c.health.update(func(e *exam) {
		if e.Running {
			err = errors.New("the checks are running; wait for them to end")
		} else {
			c.startExam(e, r.URL.Query().Has("probe"))
		}
	})
	return outcome{next: "health"}, err
}

// startExam must be called within health.update.
func (c *Console) startExam(e *exam, probe bool) {
	*e = exam{Began: time.Now(), Running: true, Probed: probe}
	c.background.Go(func() {
		ctx, cancel := context.WithTimeout(c.lifetime, examTimeout)
		defer cancel()
		_, err := doctor.Examine(ctx, doctor.Options{
			Kube: c.kube, Config: c.options.Config, SDK: c.options.SDK, Router: c.options.Router,
			NoProbe: !probe, MaxNodes: nodepick.DefaultLimit, Timeout: probeTimeout,
			Found: func(finding doctor.Finding) {
				c.health.update(func(e *exam) { e.Findings = append(e.Findings, finding) })
			},
		})
		c.health.update(func(e *exam) { e.Running, e.Err = false, errors.Join(err, ctx.Err()) })
	})
}
