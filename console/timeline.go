package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/admin/alerts"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// The kinds of event. They are also the badges' words and classes.
const (
	kindCommand = "command"
	kindAllowed = "allowed"
	kindDenied  = "denied"
	kindSecret  = "secret"
	kindState   = "state"
	kindAlert   = "alert"
)

var eventKinds = []string{kindCommand, kindAllowed, kindDenied, kindSecret, kindState, kindAlert}

type event struct {
	// Key stays the same from one refresh to the next, so that a row's button stays with its row.
	Key  string
	At   time.Time
	Kind string
	// Text is the console's own words. Code is what the sandbox supplied.
	Text, Code, Detail string
	Failed             bool
	// Allow is the address of the button that allows a denied host, if there is one.
	Allow string
}

type timeline struct {
	Kind   string
	Kinds  []string
	Events []event
	Paging paging
	// Gaps say what the timeline lacks, and why.
	Gaps []string
}

func (c *Console) timelineTab(ctx context.Context, r *http.Request, t target) (any, error) {
	line := c.timelineOf(ctx, t)
	line.Kind, line.Kinds = r.URL.Query().Get("kind"), eventKinds
	line.Events, line.Paging = pageOf(r, slices.DeleteFunc(line.Events, func(e event) bool { return line.Kind != "" && e.Kind != line.Kind }))
	return line, nil
}

// timelineOf returns the events newest first.
func (c *Console) timelineOf(ctx context.Context, t target) timeline {
	line := timeline{Events: stateEvents(t)}
	history, err := t.handle.Passive().History(ctx)
	if line.Gaps = history.Missing; err != nil {
		line.Gaps = []string{err.Error()}
	}
	for _, command := range history.Commands {
		line.Events = append(line.Events, commandEvent(command))
	}
	line.Events = append(line.Events, visitEvents(ctx, t, history.Visits)...)

	found, err := c.inventory.alerts.list()
	if scope := c.inventory.scope; scope != "" && scope != t.GetNamespace() {
		err = errors.New("alerts are not shown, because the console watches only namespace " + scope)
	}
	if err != nil {
		line.Gaps = append(line.Gaps, err.Error())
	}
	for _, alert := range found {
		if alert.Spec.SandboxUID == t.sandbox.UID {
			line.Events = append(line.Events, event{
				Key: string(alert.UID), At: alert.Spec.Time.Time, Kind: kindAlert, Text: alert.Spec.Rule, Code: alerts.Detail(alert),
				Detail: fmt.Sprintf("%s, response: %s", alert.Spec.Priority, alerts.Response(alert)),
			})
		}
	}
	slices.Reverse(line.Events) // Changes of state have whole seconds, and keep their order within one.
	slices.SortStableFunc(line.Events, func(a, b event) int { return b.At.Compare(a.At) })
	return line
}

func commandEvent(command client.ProcessInfo) event {
	e := event{
		Key: "command-" + strconv.FormatInt(command.Started.UnixNano(), 36), At: command.Started, Kind: kindCommand,
		Code: display.CommandLine(command.Args), Detail: outcomeOf(command.Result),
		Failed: command.Result != nil && command.Result.ExitCode != 0,
	}
	if slices.Equal(command.Args, loginShell) {
		e.Text, e.Code, e.Failed = "Opened a terminal", "", false
	}
	if command.Caller != "" {
		e.Detail += ", by " + command.Caller
	}
	return e
}

func outcomeOf(result *client.Result) string {
	switch {
	case result == nil:
		return "running"
	case result.Message != "":
		return fmt.Sprintf("exit %d (%s)", result.ExitCode, result.Message)
	default:
		return fmt.Sprintf("exit %d", result.ExitCode)
	}
}

// denials puts the commonest reasons into words. Any other is shown as it is.
var denials = map[string]string{
	"NameNotAllowed":    "the policy does not list this host",
	"PortNotAllowed":    "the policy does not list this port",
	"AddressNotAllowed": "the policy does not list this address",
	"DeniedByClaim":     "the sandbox's own settings deny it",
	"PathNotAllowed":    "no path rule allows the request",
	"PrivateAddress":    "the name leads to a private address",
	"ClosedAddress":     "no policy can open this address",
}

func visitEvents(ctx context.Context, t target, visits []client.Visit) (events []event) {
	readPolicy := sync.OnceValues(func() (client.Policy, error) { return t.handle.Policy(ctx) })
	place := func(v client.Visit) string { return net.JoinHostPort(v.Host, strconv.Itoa(v.Port)) }
	lastAllowed := map[string]time.Time{}
	for _, visit := range visits {
		if visit.Allowed && visit.Last.After(lastAllowed[place(visit)]) {
			lastAllowed[place(visit)] = visit.Last
		}
	}
	for _, visit := range visits {
		e := event{At: visit.Last, Kind: kindAllowed, Text: "Connected to", Code: place(visit)}
		if visit.Count > 1 {
			e.Detail = fmt.Sprintf("%d times since %s", visit.Count, clock(visit.First))
		}
		switch {
		case !visit.Allowed:
			e.Kind, e.Text, e.Detail = kindDenied, "Tried to reach", strings.TrimSuffix(cmp.Or(denials[visit.Reason], visit.Reason)+", "+e.Detail, ", ")
			if !canAllow(t, visit) {
				break
			}
			if lastAllowed[place(visit)].After(visit.Last) || hasBeenGiven(t, visit, readPolicy) {
				e.Detail += "; allowed since"
			} else {
				e.Allow = allowAddress(t, visit)
			}
		case visit.Secret != "":
			e.Kind, e.Text = kindSecret, "Used the secret "+visit.Secret+" at"
		}
		if visit.Port == 0 {
			e.Text, e.Code = "Looked up", visit.Host
		}
		e.Key = fmt.Sprintf("%s-%x", e.Kind, place(visit)+visit.Reason+visit.Secret)
		events = append(events, e)
	}
	return events
}

var phaseTexts = map[api.Phase]string{
	api.PhaseAsleep:      "Fell asleep",
	api.PhaseSuspended:   "Was suspended",
	api.PhaseMoving:      "Began to move, because its pod was evicted or deleted",
	api.PhaseUnready:     "Stopped answering",
	api.PhaseQuarantined: "Was quarantined",
	api.PhaseRunning:     "Was running again",
	api.PhaseFinished:    "Finished",
	api.PhaseExpired:     "Expired",
}

// stateEvents returns the sandbox's start, sleeps, moves and latest loss, oldest first.
func stateEvents(t target) []event {
	start := event{Key: "created", At: t.Created(), Kind: kindState, Text: "Was created"}
	if source := t.sandbox.Annotations[api.AnnotationForkedFrom]; source != "" {
		start.Text = "Was forked"
	} else if warm, took, served := api.ServedOf(t.conditions); served && warm {
		start.Detail = fmt.Sprintf("from a warm pool, in %s", readable(took))
	} else if served {
		start.Detail = fmt.Sprintf("with a cold start of %s", readable(took))
	}
	events := []event{start}
	for _, change := range api.PhaseHistoryOf(t.sandbox.Status.Conditions) {
		e := event{
			Key: fmt.Sprint(change.Phase, change.Time.UnixNano()), At: change.Time, Kind: kindState,
			Text: cmp.Or(phaseTexts[change.Phase], string(change.Phase)),
		}
		if change.Node != "" {
			e.Detail = "on node " + change.Node
		}
		events = append(events, e)
	}
	if loss := routerwire.LossOf(t.conditions); !loss.Time.IsZero() {
		events = append(events, event{Key: "loss", At: loss.Time, Kind: kindState, Text: "Lost work", Detail: loss.Message, Failed: true})
	}
	if stuck := sandboxstate.Condition(t.conditions, api.ConditionStuck); stuck.Reason != "" {
		events = append(events, event{Key: "stuck", At: stuck.LastTransitionTime.Time, Kind: kindState, Text: "Got stuck", Detail: stuck.Message, Failed: true})
	}
	return events
}
