package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/admin/alerts"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

type alertList struct {
	Problems    []error
	Quarantined []entry
	Alerts      []alertRow
	Paging      paging
}

type alertRow struct{ *v1alpha1.SandboxAlert }

func (a alertRow) Sandbox() string  { return alerts.SandboxName(a.SandboxAlert) }
func (a alertRow) Path() string     { return sandboxPath(a.Namespace, a.Sandbox()) }
func (a alertRow) Response() string { return alerts.Response(a.SandboxAlert) }
func (a alertRow) Detail() string   { return alerts.Detail(a.SandboxAlert) }
func (a alertRow) Severe() bool     { return a.Spec.Priority.Rank() >= v1alpha1.PriorityError.Rank() }

func (c *Console) alertsPage(_ context.Context, r *http.Request) (page, error) {
	found, err := c.inventory.alerts.list()
	entries, problems := c.inventory.entries()
	l := alertList{
		Problems:    distinct(append(problems, err)...),
		Quarantined: slices.DeleteFunc(entries, func(e entry) bool { return e.State != sandboxstate.Quarantined }),
	}
	for _, alert := range found {
		l.Alerts = append(l.Alerts, alertRow{alert})
	}
	slices.SortFunc(l.Alerts, func(a, b alertRow) int {
		return cmp.Or(b.Spec.Time.Compare(a.Spec.Time.Time), cmp.Compare(a.UID, b.UID))
	})
	l.Alerts, l.Paging = pageOf(r, l.Alerts)
	return page{Template: "alerts", Title: "Alerts", Section: "alerts", Refresh: refreshWatched, Data: l}, nil
}

func (c *Console) release(ctx context.Context, r *http.Request, t target) (outcome, error) {
	const despiteExpiry = "despite-expiry"
	if !confirmed(r) {
		return ask(question{
			Title: "Release " + t.GetName() + " from quarantine?", Button: "Release",
			Text: "It runs again. If its memory was kept, its processes carry on, hostile ones too.",
		})
	}
	err := alerts.Release(ctx, c.kube, c.options.SDK, t.GetNamespace(), t.GetName(), r.URL.Query().Get("confirmed") == despiteExpiry)
	if errors.Is(err, alerts.ErrOverdue) {
		return ask(question{
			Title: "Release " + t.GetName() + ", and so delete it?", Button: "Release and delete", Answer: despiteExpiry,
			Text: "Its lifetime has passed, and only the quarantine keeps it. To keep its files, move its `shutdownTime` first.",
		})
	} else if err != nil {
		return outcome{}, err
	}
	return done(t.GetName() + " is released from quarantine.")
}
