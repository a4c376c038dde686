package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
)

const (
	// maxBlocks is the most blocked hosts that one tool result lists.
	maxBlocks = 5
	// visitsTimeout limits the delay that fetching the sandbox's network history adds to a tool call.
	visitsTimeout = 3 * time.Second
	// clockSkew is how far this machine's clock may be ahead of the cluster's.
	clockSkew = time.Minute
)

// These are the egress denial reasons that a change to the policy can fix. docs/egress.md lists all the reasons.
var (
	nameReasons  = []string{"NameNotAllowed", "PortNotAllowed", "ServerNameNotAllowed"}
	rangeReasons = []string{"AddressNotAllowed", "PrivateAddress"}
)

// outcome is the part of a command's result that one tool call reports.
type outcome struct {
	command, output string
	failed          bool
	// started is zero if it is not known.
	started time.Time
}

// block is a host that the sandbox could not reach.
type block struct {
	host string
	// port is zero if it is not known.
	port int
	// needsRange means that only an entry in the policy's cidrs opens it.
	needsRange bool
}

// blockedHosts remembers each denial's count at the last check, so that the model is told only of new denials.
type blockedHosts struct {
	mu   sync.Mutex
	told map[client.Visit]int
}

// explainBlocked returns a paragraph about the hosts that the network policy denied to a command, or "". Most programs
// hide the proxy's explanation, and a model that sees only "403" tries mirrors and other ways out instead of asking its
// user.
func (c *call) explainBlocked(ctx context.Context, o outcome) string {
	if !o.failed && !mayBeRefusal(o.output) {
		return ""
	}
	reading, cancel := context.WithTimeout(ctx, visitsTimeout)
	defer cancel()
	visits, err := c.sandbox.Visits(reading)
	blocks, opening := c.blocked.untold(visits, o.started), "Blocked by the sandbox's network policy"
	// The history can be unavailable or empty: egress may not answer, and in Cilium mode most traffic bypasses it. In
	// that case, guess from the command's output.
	if err != nil || len(visits) == 0 {
		var refused bool
		if blocks, refused = suspects(o); !refused {
			return ""
		}
		opening = "Probably blocked by the sandbox's network policy"
	} else if len(blocks) == 0 {
		return ""
	}
	return "\n\n" + describeBlocks(opening, blocks, c.sandbox.Namespace(), c.Policy(ctx, c.sandbox))
}

// untold returns the hosts that have been denied again since the last call. It leaves out denials from before started,
// and hosts that have been allowed since.
func (b *blockedHosts) untold(visits []client.Visit, started time.Time) (blocks []block) {
	b.mu.Lock()
	defer b.mu.Unlock()
	lastAllowed, told := map[block]time.Time{}, map[client.Visit]int{}
	for _, visit := range visits {
		if visit.Allowed {
			lastAllowed[block{host: visit.Host, port: visit.Port}] = visit.Last
		}
	}
	for _, visit := range visits {
		needsRange := slices.Contains(rangeReasons, visit.Reason)
		if visit.Allowed || (!needsRange && !slices.Contains(nameReasons, visit.Reason)) {
			continue
		}
		key := client.Visit{Host: visit.Host, Port: visit.Port, Reason: visit.Reason}
		told[key] = visit.Count
		allowedSince := lastAllowed[block{host: visit.Host, port: visit.Port}].After(visit.Last)
		if visit.Count != b.told[key] && !allowedSince && visit.Last.After(started.Add(-clockSkew)) {
			blocks = addBlock(blocks, block{visit.Host, visit.Port, needsRange})
		}
	}
	if len(visits) > 0 {
		b.told = told
	}
	return blocks
}

// addBlock adds b to the list, unless it is a duplicate or the list is full. It also drops anything that is not a plain
// host name or address, because the text comes from the sandbox and the user will paste it into a shell.
func addBlock(blocks []block, b block) []block {
	b.host = strings.ToLower(strings.TrimSuffix(b.host, "."))
	address, err := netip.ParseAddr(b.host)
	if isAddress := err == nil && address.Zone() == ""; isAddress {
		b.needsRange = true
	} else if !hostName.MatchString(b.host) {
		return blocks
	}
	// A host can be denied twice: in a DNS lookup, which has no port, and in a connection. Keep one entry, with the
	// port.
	if same := slices.IndexFunc(blocks, func(old block) bool {
		return old.host == b.host && (old.port == b.port || old.port == 0 || b.port == 0)
	}); same >= 0 {
		blocks[same].port = max(blocks[same].port, b.port)
		return blocks
	}
	if len(blocks) == maxBlocks {
		return blocks
	}
	return append(blocks, b)
}

func describeBlocks(opening string, blocks []block, namespace, policy string) string {
	allow := "paddock allow -n " + namespace
	if policy != "" && policy != v1alpha1.DefaultPolicy {
		allow += " --policy " + policy
	}
	var names, fixes []string
	for _, b := range blocks {
		name, fix := b.host, allow+" "+b.host
		if b.port != 0 {
			name = net.JoinHostPort(b.host, strconv.Itoa(b.port))
		}
		if b.needsRange {
			fix = fmt.Sprintf("add the address of %s to spec.egress.cidrs of SandboxPolicy %s", name, cmp.Or(policy, v1alpha1.DefaultPolicy))
		} else if !slices.Contains([]int{0, 80, 443}, b.port) {
			fix += fmt.Sprintf(" --port %d", b.port)
		}
		if names = append(names, name); !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	if len(blocks) == 0 {
		names, fixes = []string{"a host that this command asked for"}, []string{allow + " HOST"}
	}
	return fmt.Sprintf("%s: %s. Trying again will not help, and you cannot allow a host yourself. Tell the user. "+
		"Whoever may edit SandboxPolicies in namespace %s, such as its administrator, can do this outside the sandbox:\n  %s",
		opening, strings.Join(names, ", "), namespace, strings.Join(fixes, "\n  "))
}
