package console

import (
	"bytes"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

// outputWait is how long a page collects a process's output, unless the process ends and all of it comes sooner.
const outputWait = time.Second

type processes struct {
	Programs client.Programs
	// List has the background processes, and the commands that a caller is waiting for, newest first.
	List []process
	// Chosen is the ID of the process whose Output is shown.
	Chosen, Output string
	// Cut means that earlier output is not shown. Partial means that more may follow.
	Cut, Partial bool
}

type process struct {
	client.ProcessInfo
	Outcome string
}

func (c *Console) processesTab(ctx context.Context, r *http.Request, t target) (any, error) {
	if !t.Awake() {
		return nil, nil
	}
	sandbox, p := t.handle.Passive(), processes{Chosen: r.URL.Query().Get("process")}
	infos, err := sandbox.Processes(ctx)
	if err != nil {
		return nil, err
	}
	commands, err := sandbox.Commands(ctx)
	if err != nil {
		return nil, err
	}
	infos = append(infos, slices.DeleteFunc(commands, func(info client.ProcessInfo) bool { return info.ID != "" || info.Result != nil })...)
	for _, info := range infos {
		p.List = append(p.List, process{info, outcomeOf(info.Result)})
	}
	slices.SortStableFunc(p.List, func(a, b process) int { return b.Started.Compare(a.Started) })
	if p.Programs, err = sandbox.Programs(ctx); err != nil || p.Chosen == "" {
		return p, err
	}
	var output latestOutput
	read, err := sandbox.Process(p.Chosen).Read(ctx, 0, outputWait, &output, &output)
	p.Cut, p.Partial = read.Next > int64(output.kept.Len()), read.Result == nil
	p.Output = strings.ReplaceAll(output.String(), "\r\n", "\n")
	return p, err
}

// latestOutput keeps the end of what is written to it.
type latestOutput struct{ kept bytes.Buffer }

func (o *latestOutput) Write(more []byte) (int, error) {
	o.kept.Write(more)
	o.kept.Next(max(o.kept.Len()-maxShown, 0))
	return len(more), nil
}

func (o *latestOutput) String() string { return o.kept.String() }

func (c *Console) kill(ctx context.Context, r *http.Request, t target) (outcome, error) {
	id := r.URL.Query().Get("process")
	if !confirmed(r) {
		infos, err := t.handle.Processes(ctx)
		i := slices.IndexFunc(infos, func(info client.ProcessInfo) bool { return info.ID == id })
		if err != nil {
			return outcome{}, err
		} else if i < 0 {
			return done("That process has already gone.")
		}
		return ask(question{
			Title: "Kill this process?", Code: display.CommandLine(infos[i].Args), Button: "Kill",
			Text: "It ends at once, with its children, and loses whatever it has not written to a file.",
		})
	}
	if err := t.handle.Process(id).Kill(ctx); err != nil {
		return outcome{}, err
	}
	return done("The process has been killed.")
}
