package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// Visit sums up a sandbox's requests to one host and port that had the same verdict.
type Visit struct {
	// Host is "(others)" for the requests that did not fit in the record.
	Host string
	// Port is zero for a lookup of the name.
	Port    int
	Allowed bool
	// Reason is the kind of rule that allowed it, or the cause of the refusal.
	Reason string
	// Secret names the secret that the requests were given, if so. Count then has each connection once.
	Secret string
	// Count takes a lookup as one, however many record types and search suffixes the resolver tried.
	Count       int
	First, Last time.Time
}

// visits asks the router for the sandbox's hosts. gaps has a sentence for each reason why some may be missing.
func (s *Sandbox) visits(ctx context.Context) (visits []Visit, gaps []string, err error) {
	var hosts routerwire.Hosts
	body, err := s.Passive().get(ctx, routerwire.HostsPath, nil)
	if err == nil {
		defer body.Close()
		err = json.NewDecoder(io.LimitReader(body, maxList)).Decode(&hosts)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("list the hosts of sandbox %s: %w", s.displayName(), err)
	}
	visits = make([]Visit, len(hosts.Visits))
	for i, visit := range hosts.Visits {
		visits[i] = Visit(visit)
	}
	return visits, hosts.Missing, nil
}
