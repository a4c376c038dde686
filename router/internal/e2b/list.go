package e2b

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// filter is what a list asks for. An empty field matches everything.
type filter struct {
	states       []string
	template     string
	metadata     map[string]string
	startedAfter time.Time
}

func (f filter) matches(d description) bool {
	for name, want := range f.metadata {
		if value, has := d.Metadata[name]; !has || value != want {
			return false
		}
	}
	return (len(f.states) == 0 || slices.Contains(f.states, d.State)) &&
		(f.template == "" || f.template == d.TemplateID) && !d.StartedAt.Before(f.startedAfter)
}

func (q *query) filter() filter {
	f := filter{template: q.values.Get("template"), metadata: q.pairs("metadata"), startedAfter: q.time("startedAfter")}
	for state := range strings.FieldsFuncSeq(strings.Join(q.values["state"], ","), func(c rune) bool { return c == ',' }) {
		if f.states = append(f.states, state); state != stateRunning && state != statePaused {
			q.refuse("state", "running or paused")
		}
	}
	return f
}

func (a *API) list(c *call) error {
	q := query{values: c.URL.Query()}
	wanted, page := q.filter(), q.page()
	if q.err != nil {
		return q.err
	}
	if wanted.template != "" {
		if from, err := a.resolve(c.Context(), c.key.Namespace, wanted.template); err == nil && from.snapshot == "" {
			wanted.template = from.template
		}
	}
	claims, err := a.all(c.Context(), c.key.Namespace)
	if err != nil {
		return err
	}
	found := []description{}
	for i := range claims {
		s := sandboxOf(&claims[i])
		if d := a.describe(s); !s.Helper && wanted.matches(d) {
			found = append(found, d)
		}
	}
	found, next := cut(found, page, func(d description) string { return position(d.StartedAt, d.SandboxID) })
	return c.replyPage(found, next)
}

func (c *call) replyPage(items any, next string) error {
	if next != "" {
		c.w.Header().Set("X-Next-Token", next)
	}
	return c.reply(http.StatusOK, items)
}
