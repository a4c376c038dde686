package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

// quiet is how long Progress may be silent before it prints which cases are still running.
const quiet = 15 * time.Second

// Progress prints results as they come. It is safe for concurrent use.
type Progress struct {
	mu          sync.Mutex
	out         io.Writer
	done, total int
	running     []string
	reminder    *time.Timer
}

// NewProgress returns a Progress that prints to out.
func NewProgress(out io.Writer) *Progress { return &Progress{out: out} }

// Expect sets how many cases there will be.
func (p *Progress) Expect(total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total = total
}

// Note prints a line.
func (p *Progress) Note(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprintln(p.out, printable(fmt.Sprintf(format, args...)))
}

// Start notes that a case is running.
func (p *Progress) Start(c Case) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = append(p.running, c.Title())
	p.remindLater()
}

// Finish prints a case's result.
func (p *Progress) Finish(profile string, c Case) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
	p.running = slices.DeleteFunc(p.running, func(title string) bool { return title == c.Title() })
	result := string(c.Result)
	if c.Result == Failed {
		result = "FAILED"
	}
	fmt.Fprintf(p.out, "%3d/%d  %-7s %6.1fs  %s/%s\n", p.done, p.total, result, c.Seconds, profile, c.Title())
	if remark := c.Remark(); remark != "" {
		fmt.Fprint(p.out, indent(remark, "        "))
	}
	if c.Failure != nil {
		fmt.Fprint(p.out, indent(c.Failure.brief(), "        "))
	}
	p.remindLater()
}

// remindLater restarts the timer that prints the running cases. The caller must hold p.mu.
func (p *Progress) remindLater() {
	if p.reminder != nil {
		p.reminder.Stop()
	}
	p.reminder = time.AfterFunc(quiet, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.running) > 0 {
			fmt.Fprintln(p.out, "        running:", strings.Join(p.running, ", "))
			p.remindLater()
		}
	})
}

// Summary prints each profile's result. It repeats why each case failed, because people often see only the end of a log.
func (p *Progress) Summary(r *Report) {
	p.Note("\nFinished in %.0f s.", r.Seconds)
	for _, profile := range r.Profiles {
		p.Note("%-10s %-8s %s", profile.Name, profile.Result, profile.Counts())
		for _, c := range profile.Cases {
			if c.Failure != nil {
				p.Note("  FAILED %s\n%s", c.Title(), indent(c.Failure.brief(), "    "))
			}
		}
	}
}
