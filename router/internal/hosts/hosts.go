// Package hosts asks every egress replica which hosts a sandbox has asked for, and merges their answers.
package hosts

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

const (
	// replicasLifetime is how long the list of replicas is reused. Their answers are never reused,
	// because the MCP server asks for a command's refusals as soon as the command ends.
	replicasLifetime = time.Second
	// askTimeout is shorter than the MCP server waits, so that one silent replica does not hide the others' answers.
	askTimeout = 2 * time.Second
	// maxAnswer is more than a full tally takes.
	maxAnswer = 4 << 20
)

// Collector reads sandboxes' hosts from the egress replicas.
type Collector struct {
	objects
	pods      corev1client.PodInterface
	namespace string
	cilium    bool
	replicas  *memo.Cache[[]replica]
	transport http.RoundTripper
}

type replica struct{ name, ip string }

// New returns a Collector for the replicas in the release's namespace. cilium says whether the cluster is in Cilium mode.
func New(config *rest.Config, core corev1client.PodsGetter, namespace string, cilium bool) (*Collector, error) {
	objects, err := newObjects(config)
	if err != nil {
		return nil, err
	}
	return &Collector{
		objects: objects, pods: core.Pods(namespace), namespace: namespace, cilium: cilium,
		replicas: memo.NewCache[[]replica](1), transport: &http.Transport{DisableKeepAlives: true},
	}, nil
}

// Collect returns a sandbox's hosts, with a sentence for each reason why some may be missing.
func (c *Collector) Collect(ctx context.Context, sandbox *agents.Sandbox) (routerwire.Hosts, error) {
	replicas, err := c.replicas.Get(ctx, "", c.listReplicas)
	if err != nil {
		return routerwire.Hosts{}, err
	}
	var (
		entries       []egresswire.TallyEntry
		missing       []string
		clusterDomain string
		lastStart     time.Time
	)
	for i, tally := range c.askAll(ctx, replicas, sandbox) {
		if tally == nil {
			missing = append(missing, fmt.Sprintf("some hosts may be missing, because the egress pod %s did not answer", replicas[i].name))
			continue
		}
		entries, clusterDomain = append(entries, tally.Entries...), tally.ClusterDomain
		if tally.Started.After(lastStart) {
			lastStart = tally.Started
		}
	}
	if c.inUseBefore(ctx, sandbox, lastStart) {
		missing = append(missing, fmt.Sprintf("hosts from before %s may be missing, because an egress pod started then, with an empty record",
			lastStart.UTC().Format(time.RFC3339)))
	}
	if c.cilium {
		missing = append(missing, "in Cilium mode, only the hosts that pass through Paddock's proxy are listed; Cilium's Hubble has the others")
	} else if len(replicas) == 0 {
		missing = append(missing, "no hosts are listed, because no egress pod runs in namespace "+c.namespace)
	}
	return routerwire.Hosts{Visits: withoutSearchSteps(merge(entries), searchList(sandbox, clusterDomain)), Missing: missing}, nil
}

// listReplicas includes the pods that are not ready, since one that is draining still has its record.
func (c *Collector) listReplicas(ctx context.Context, _ bool) ([]replica, time.Duration, error) {
	pods, err := c.pods.List(ctx, metav1.ListOptions{LabelSelector: api.LabelComponent + "=egress", FieldSelector: "status.phase=Running"})
	if err != nil {
		return nil, 0, fmt.Errorf("list the egress pods: %w", err)
	}
	var replicas []replica
	for _, pod := range pods.Items {
		if pod.Status.PodIP != "" {
			replicas = append(replicas, replica{pod.Name, pod.Status.PodIP})
		}
	}
	return replicas, replicasLifetime, nil
}

// askAll returns each replica's tally, or nil for one that did not answer.
func (c *Collector) askAll(ctx context.Context, replicas []replica, sandbox *agents.Sandbox) []*egresswire.Tally {
	tallies := make([]*egresswire.Tally, len(replicas))
	var asking sync.WaitGroup
	for i, replica := range replicas {
		asking.Go(func() {
			var err error
			if tallies[i], err = c.ask(ctx, replica, sandbox); err != nil && ctx.Err() == nil {
				slog.Warn("an egress pod did not answer for a sandbox's hosts", "pod", replica.name, "error", err)
			}
		})
	}
	asking.Wait()
	return tallies
}

func (c *Collector) ask(ctx context.Context, replica replica, sandbox *agents.Sandbox) (*egresswire.Tally, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	query := url.Values{egresswire.TallyParamNamespace: {sandbox.Namespace}, egresswire.TallyParamUID: {string(sandbox.UID)}}
	address := net.JoinHostPort(replica.ip, strconv.Itoa(egresswire.TallyPort))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+egresswire.TallyPath+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("its answer was %s", response.Status)
	}
	var tally egresswire.Tally
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&tally); err != nil {
		return nil, err
	}
	return &tally, nil
}
