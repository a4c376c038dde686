package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
)

// maxVisits bounds what a sandbox that tries many names can make a caller hold.
const maxVisits = 10_000

// Visit sums up a sandbox's requests to one host and port that had the same verdict.
type Visit struct {
	Host string
	// Port is zero for a lookup of the name.
	Port    int
	Allowed bool
	// Reason is the kind of rule that allowed it, or the cause of the refusal.
	Reason      string
	Count       int
	First, Last time.Time
}

// Commands returns the latest 1,000 commands that anyone has run through the guest, oldest first. The sandbox itself
// keeps this record, so the call wakes it, the record goes when its memory does, and hostile code can falsify it.
func (s *Sandbox) Commands(ctx context.Context) ([]ProcessInfo, error) {
	return s.records(ctx, guestwire.HistoryPath)
}

// Visits returns the hosts that the sandbox has asked the egress proxy for, oldest first. It reads the proxy's logs, as far
// back as they go, which takes list on pods and get on pods/log in Paddock's namespace. In Cilium mode there are none.
func (s *Sandbox) Visits(ctx context.Context) ([]Visit, error) {
	visits, err := s.visits(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the egress log for sandbox %s: %w", s.displayName(), err)
	}
	return visits, nil
}

func (s *Sandbox) visits(ctx context.Context) ([]Visit, error) {
	c := s.client
	sandbox, err := s.object(ctx)
	if err != nil {
		return nil, err
	}
	var replicas corev1.PodList
	if err := c.pods.request(http.MethodGet, c.releaseNamespace).Param("labelSelector", api.LabelComponent+"=egress").Do(ctx).Into(&replicas); err != nil {
		return nil, err
	}
	tally := visitTally{s, map[Visit]*Visit{}}
	for _, replica := range replicas.Items {
		if replica.Status.Phase != corev1.PodRunning {
			continue
		}
		// An earlier sandbox may have had the same name.
		log, err := c.pods.request(http.MethodGet, c.releaseNamespace).Name(replica.Name).SubResource("log").
			Param("container", "egress").Param("sinceTime", sandbox.CreationTimestamp.UTC().Format(time.RFC3339)).Stream(ctx)
		if err == nil {
			err = errors.Join(tally.read(log), log.Close())
		}
		if err != nil {
			return nil, err
		}
	}
	visits := make([]Visit, 0, len(tally.visits))
	for _, visit := range tally.visits {
		visits = append(visits, *visit)
	}
	slices.SortFunc(visits, func(a, b Visit) int { return a.First.Compare(b.First) })
	return visits, nil
}

type visitTally struct {
	sandbox *Sandbox
	visits  map[Visit]*Visit
}

func (t visitTally) read(log io.Reader) error {
	lines, name := bufio.NewScanner(log), []byte(t.sandbox.name)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		var line struct {
			Time                                           time.Time
			Msg, Verdict, Reason, Namespace, Sandbox, Host string
			Port                                           int
		}
		if !bytes.Contains(lines.Bytes(), name) || json.Unmarshal(lines.Bytes(), &line) != nil ||
			line.Msg != "egress" || line.Namespace != t.sandbox.namespace || line.Sandbox != t.sandbox.name {
			continue
		}
		key := Visit{Host: line.Host, Port: line.Port, Allowed: line.Verdict == "allow", Reason: line.Reason}
		if t.visits[key] == nil && len(t.visits) >= maxVisits {
			key.Host, key.Port = "(others)", 0
		}
		if t.visits[key] == nil {
			t.visits[key] = new(key)
		}
		visit := t.visits[key]
		if visit.Count++; visit.Count == 1 || line.Time.Before(visit.First) {
			visit.First = line.Time
		}
		if line.Time.After(visit.Last) {
			visit.Last = line.Time
		}
	}
	return lines.Err()
}
