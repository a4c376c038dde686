package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// History is what a sandbox has done, as far as the caller can see it.
type History struct {
	Commands []ProcessInfo
	Visits   []Visit
	// Missing has a sentence for each part that could not be read or was not recorded, with the cause.
	Missing []string
}

// History returns Commands and Visits together, and says what they lack. It fails only if neither can be read.
func (s *Sandbox) History(ctx context.Context) (History, error) {
	var history History
	var commandsErr error
	history.Commands, commandsErr = s.commandsForHistory(ctx)
	if _, lost := errors.AsType[*LostError](commandsErr); lost {
		return History{}, commandsErr
	}
	visits, gap, visitsErr := s.visits(ctx)
	if commandsErr != nil && visitsErr != nil {
		return History{}, errors.Join(commandsErr, visitsErr)
	}
	for _, err := range []error{commandsErr, visitsErr} {
		if err != nil {
			history.Missing = append(history.Missing, err.Error())
		}
	}
	if history.Visits = visits; gap != "" {
		history.Missing = append(history.Missing, gap)
	}
	return history, nil
}

// passiveCommandsTimeout keeps a guest that stalls from using up the caller's time, and so from hiding its hosts.
const passiveCommandsTimeout = 5 * time.Second

func (s *Sandbox) commandsForHistory(ctx context.Context) ([]ProcessInfo, error) {
	if !s.passive {
		return s.Commands(ctx)
	}
	if sandbox, err := s.object(ctx); err == nil && api.PhaseOf(sandbox.Status.Conditions) != api.PhaseRunning {
		return nil, errors.New("the commands can be read only while the sandbox runs, because it keeps that record itself")
	}
	ctx, cancel := context.WithTimeout(ctx, passiveCommandsTimeout)
	defer cancel()
	return s.Commands(ctx)
}

// Commands returns the latest 1,000 commands that anyone has run through the guest, oldest first. The sandbox itself
// keeps this record, so the call wakes it, the record goes when its files do, and hostile code can falsify it.
func (s *Sandbox) Commands(ctx context.Context) ([]ProcessInfo, error) {
	return s.records(ctx, guestwire.HistoryPath)
}

// Visits returns the hosts that the sandbox has asked the egress proxy for, oldest first. It reads the proxy's logs, as far
// back as they go, which takes list on pods and get on pods/log in Paddock's namespace. In Cilium mode there are none.
// History also says when the list is incomplete.
func (s *Sandbox) Visits(ctx context.Context) ([]Visit, error) {
	visits, _, err := s.visits(ctx)
	return visits, err
}

// visits also says what the logs cannot show, if anything.
func (s *Sandbox) visits(ctx context.Context) (_ []Visit, gap string, err error) {
	sandbox, err := s.object(ctx)
	if err != nil {
		return nil, "", fmt.Errorf("list the hosts of sandbox %s: %w", s.displayName(), err)
	}
	var replicas corev1.PodList
	if err := s.client.pods.list(ctx, s.client.releaseNamespace, api.LabelComponent+"=egress", &replicas); err != nil {
		return nil, "", s.explainLogError(err)
	}
	running := slices.DeleteFunc(replicas.Items, func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodRunning })
	tally := newVisitTally(s.namespace, s.name)
	for _, replica := range running {
		// An earlier sandbox may have had the same name.
		log, err := s.client.pods.request(http.MethodGet, replica.Namespace).Name(replica.Name).SubResource("log").
			Param("container", "egress").Param("sinceTime", sandbox.CreationTimestamp.UTC().Format(time.RFC3339)).Stream(ctx)
		if err == nil {
			err = errors.Join(tally.read(log), log.Close())
		}
		if err != nil {
			return nil, "", s.explainLogError(err)
		}
	}
	return tally.visits(searchList(sandbox, running)), s.logGap(ctx, sandbox, running), nil
}

func (s *Sandbox) explainLogError(err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("the hosts are in egress's log, which covers every namespace and so is closed to the client role; "+
			"ask an operator to run `paddock history %s -n %s`: %w", s.displayName(), s.namespace, err)
	}
	return fmt.Errorf("read the egress log for sandbox %s: %w", s.displayName(), err)
}

func (s *Sandbox) logGap(ctx context.Context, sandbox *agents.Sandbox, replicas []corev1.Pod) string {
	if len(replicas) == 0 {
		return fmt.Sprintf("no hosts are listed, because no egress pod runs in namespace %s; in Cilium mode, Hubble has them", s.client.releaseNamespace)
	}
	var logsBegin time.Time
	for _, replica := range replicas {
		if slices.Contains(replica.Spec.Containers[0].Args, "--fence-check-only") {
			return "no hosts are listed, because in Cilium mode they do not pass through Paddock; Cilium's Hubble has them"
		}
		for _, container := range replica.Status.ContainerStatuses {
			if running := container.State.Running; running != nil && running.StartedAt.After(logsBegin) {
				logsBegin = running.StartedAt.Time
			}
		}
	}
	// A warm sandbox is older than its claim, and did nothing before it.
	inUseSince := sandbox.CreationTimestamp.Time
	if claim, err := s.client.claims.get(ctx, s.namespace, s.displayName()); err == nil && claim.UID == s.uid {
		inUseSince = claim.CreationTimestamp.Time
	}
	if logsBegin.After(inUseSince) {
		return fmt.Sprintf("hosts from before %s may be missing, because an egress pod started then, with a new log", logsBegin.UTC().Format(time.RFC3339))
	}
	return ""
}

// searchList returns the suffixes that the sandbox's resolver tries on a name.
func searchList(sandbox *agents.Sandbox, replicas []corev1.Pod) []string {
	domain := defaultClusterDomain
	if len(replicas) > 0 {
		domain = clusterDomainOf(replicas[0].Spec)
	}
	suffixes := []string{sandbox.Namespace + ".svc." + domain, "svc." + domain, domain}
	if config := sandbox.Spec.PodTemplate.Spec.DNSConfig; config != nil {
		suffixes = append(suffixes, config.Searches...)
	}
	for i, suffix := range suffixes {
		suffixes[i] = strings.ToLower(strings.TrimSuffix(suffix, "."))
	}
	slices.Sort(suffixes)
	return slices.Compact(suffixes)
}
