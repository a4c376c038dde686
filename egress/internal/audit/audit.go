// Package audit logs and counts every decision.
package audit

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/callers"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// The ways in which a sandbox asks.
const (
	HTTP    = "http"
	Connect = "connect"
	DNS     = "dns"
	// HTTPS is a request in a tunnel whose TLS egress has ended.
	HTTPS = "https"
)

const (
	allowed = "allow"
	denied  = "deny"
	// maxHost is more than any valid name, and cuts what a caller sends in place of one.
	maxHost = 260
)

// Request is what was asked for, and by whom. Paths and headers are left out, as they can hold secrets.
type Request struct {
	// Sandbox is nil if the source address is not a sandbox's.
	Sandbox  *callers.Sandbox
	Source   netip.Addr
	Protocol string
	Host     string
	Port     uint16
	// Type is the record type of a DNS question, such as A. One lookup asks for several.
	Type string
	// Secret names the secret that a request was given. Rule names the path rule that allowed it.
	Secret, Rule string
}

// tally adds a decision to the sandbox's record of hosts, which the router reads.
func (r Request) tally(isAllowed bool, reason allow.Reason) {
	r.Sandbox.Tally.Add(egresswire.Decision{Host: r.Host, Port: r.Port, Allowed: isAllowed, Reason: string(reason), Secret: r.Secret}, r.Type)
}

// Log records decisions. It is a Prometheus collector.
type Log struct {
	logger      *slog.Logger
	directory   *callers.Directory
	decisions   *prometheus.CounterVec
	perSandbox  *prometheus.Desc
	strangerLog *rate.Limiter
}

// New returns a Log that writes to logger and reports on the directory's sandboxes.
func New(logger *slog.Logger, directory *callers.Directory) *Log {
	return &Log{
		logger: logger, directory: directory,
		decisions: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "paddock_egress_decisions_total", Help: "Requests and DNS questions that were allowed or denied.",
		}, []string{"protocol", "verdict", "reason"}),
		perSandbox: prometheus.NewDesc("paddock_egress_sandbox_decisions_total",
			"The same for each sandbox, while it has a pod.", []string{"sandbox_namespace", "sandbox", "verdict"}, nil),
		strangerLog: rate.NewLimiter(rate.Every(100*time.Millisecond), 100),
	}
}

// Allow records a request that the policy allows, with the address reached or the failure to reach any.
func (l *Log) Allow(r Request, by allow.Reason, address netip.Addr, failure error) {
	l.decisions.WithLabelValues(r.Protocol, allowed, string(by)).Inc()
	r.Sandbox.Allowed.Add(1)
	r.tally(true, by)
	var outcome slog.Attr
	if failure != nil {
		outcome = slog.String("error", failure.Error())
	} else if address.IsValid() {
		outcome = slog.String("address", address.String())
	}
	l.write(r, allowed, by, outcome)
}

// Deny records a refusal. Those that no rate limit holds back are all counted, but not all logged.
func (l *Log) Deny(r Request, denial *allow.Denial) {
	l.decisions.WithLabelValues(r.Protocol, denied, string(denial.Reason)).Inc()
	write := func() { l.write(r, denied, denial.Reason, slog.String("detail", denial.Text)) }
	if r.Sandbox == nil {
		if l.strangerLog.Allow() {
			write()
		}
		return
	}
	r.Sandbox.Denied.Add(1)
	r.tally(false, denial.Reason)
	if denial.Reason == allow.RateLimited {
		r.Sandbox.FloodLog.Do(write)
	} else {
		write()
	}
}

func (l *Log) write(r Request, verdict string, reason allow.Reason, outcome slog.Attr) {
	attrs := []slog.Attr{slog.String("verdict", verdict), slog.String("reason", string(reason))}
	if r.Sandbox != nil {
		attrs = append(attrs, slog.String("namespace", r.Sandbox.Namespace), slog.String("sandbox", r.Sandbox.Name))
	}
	attrs = append(attrs, slog.String("source", r.Source.String()), slog.String("protocol", r.Protocol), slog.String("host", r.Host[:min(len(r.Host), maxHost)]))
	if r.Port != 0 {
		attrs = append(attrs, slog.Int("port", int(r.Port)))
	}
	for _, optional := range [][2]string{{"type", r.Type}, {"secret", r.Secret}, {"rule", r.Rule}} {
		if optional[1] != "" {
			attrs = append(attrs, slog.String(optional[0], optional[1]))
		}
	}
	l.logger.LogAttrs(context.Background(), slog.LevelInfo, "egress", append(attrs, outcome)...)
}

// Describe implements prometheus.Collector.
func (l *Log) Describe(out chan<- *prometheus.Desc) {
	l.decisions.Describe(out)
	out <- l.perSandbox
}

// Collect implements prometheus.Collector.
func (l *Log) Collect(out chan<- prometheus.Metric) {
	l.decisions.Collect(out)
	// A sandbox can have two pods for a moment, and a series must appear only once.
	sums := map[[3]string]uint64{}
	for _, s := range l.directory.Sandboxes() {
		sums[[3]string{s.Namespace, s.Name, allowed}] += s.Allowed.Load()
		sums[[3]string{s.Namespace, s.Name, denied}] += s.Denied.Load()
	}
	for labels, sum := range sums {
		if sum > 0 {
			out <- prometheus.MustNewConstMetric(l.perSandbox, prometheus.CounterValue, float64(sum), labels[:]...)
		}
	}
}
