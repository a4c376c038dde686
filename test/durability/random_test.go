package durability_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestRandomStepsLoseNothingAndLeakNothing(t *testing.T) {
	l := newLab(t)
	subjects := make([]*subject, population)
	sideBySide(t, "claim", population, func(t *testing.T, i int) {
		subjects[i] = &subject{box: l.newBox(t, fmt.Sprint("box-", i), "512Mi", "256Mi")}
	})

	rounds, began := plan(*seed, *stepCount), time.Now()
	for number, round := range rounds {
		var group sync.WaitGroup
		for _, s := range round {
			group.Go(func() {
				t.Run(fmt.Sprintf("round-%d-%s", number, s), func(t *testing.T) { l.take(t, s, subjects) })
			})
		}
		if group.Wait(); t.Failed() {
			t.Fatalf("round %d of seed %d failed: %v", number, *seed, round)
		}
	}
	took := time.Since(began).Round(time.Second)

	sideBySide(t, "check", population, func(t *testing.T, i int) { subjects[i].wake(t) })
	files, retries := 0, 0
	for _, s := range subjects {
		files, retries = files+len(s.files), retries+s.retries
	}
	t.Logf("seed %d: %d steps in %d rounds took %v: %v", *seed, *stepCount, len(rounds), took, tally(rounds))
	t.Logf("%d acknowledged files are all there; %d calls had to be made again", files, retries)

	l.expectNoLeaks(t, population)
	sideBySide(t, "release", population, func(t *testing.T, i int) {
		// A sleeper's snapshot has to go with it.
		if i%2 == 0 {
			subjects[i].sleep(t)
		}
		must(t, subjects[i].Release(bounded(t)))
	})
	l.expectNoLeaks(t, 0)
}

func (l *lab) take(t *testing.T, s step, subjects []*subject) {
	switch s.action {
	case drain:
		t.Logf("the drain took %v", l.drain(t, l.nodes[s.target]))
		// The next round's faults are to be its own.
		eventually(t, func() error { return l.unsettled(t) })
	case controller:
		leader, _, _ := strings.Cut(labtest.Release.Get(t, "lease/paddock-controller", "{.spec.holderIdentity}"), "_")
		killSoon(t, "pod/"+leader)
		eventually(t, func() error {
			if now := labtest.Release.Get(t, "lease/paddock-controller", "{.spec.holderIdentity}"); now == "" || strings.HasPrefix(now, leader) {
				return errors.New("no other controller leads")
			}
			return nil
		})
	case agent:
		killSoon(t, labtest.Release.Kubectl(t, "get", "pods", "--selector=paddock.dev/component=node",
			"--field-selector=spec.nodeName="+l.nodes[s.target], "--output=name"))
	default:
		subjects[s.target].take(t, s.action)
	}
}

// killSoon lets the round's other steps get under way, and returns once the pod has been replaced.
func killSoon(t *testing.T, pod string) {
	kill := labtest.Killer(t, pod)
	time.Sleep(time.Second)
	kill()
	labtest.Release.Kubectl(t, "wait", "--for=delete", pod, labtest.Patience)
	awaitRelease(t)
}

// subject is a sandbox of the random run. Its calls may fail while the cluster is being shaken, but its work must stay.
type subject struct {
	*box
	suspended bool
	retries   int
}

func (s *subject) take(t *testing.T, a action) {
	switch a {
	case write:
		s.resume(t)
		s.insist(t, func() error { return s.upload(bounded(t)) })
		s.insist(t, func() error { return s.echo(bounded(t)) })
	case sleep:
		s.sleep(t)
	case suspend:
		s.insist(t, func() error { _, err := s.Suspend(bounded(t)); return err })
		s.suspended = true
	case wake:
		s.wake(t)
	case fork:
		s.becomeFork(t)
	case evict:
		s.evict(t)
	case oversize:
		s.insist(t, func() error {
			result, err := s.Exec(bounded(t), client.Command{Args: []string{"python3", "-S", "-c", oversized}})
			if err == nil && (result.ExitCode != 137 || result.Reason != client.ReasonOutOfMemory) {
				t.Fatalf("got %+v, want exit code 137 for running out of memory", result)
			}
			return err
		})
		s.check(t)
	case shim:
		s.check(t) // This takes the report of any earlier loss.
		s.crash(t, killShim)
		s.expectLoss(t, false)
		if s.check(t); s.lab.memory {
			s.startJob(t)
		}
	}
}

// insist repeats a call until it succeeds. It ends the test on a loss that should have been prevented.
func (s *subject) insist(t *testing.T, call func() error) {
	t.Helper()
	eventually(t, func() error {
		err := call()
		if lost, isLoss := errors.AsType[*client.LostError](err); isLoss && (lost.Files || s.lab.memory) {
			t.Fatalf("%s: %v", s.ClaimName(), err)
		}
		if err != nil {
			s.retries++
			t.Logf("again, after: %v", err)
		}
		return err
	})
}

func (s *subject) check(t *testing.T) {
	t.Helper()
	var output string
	s.insist(t, func() (err error) {
		output, err = s.shell(bounded(t), fmt.Sprintf(inspection, s.job))
		return err
	})
	must(t, s.compare(output))
}

func (s *subject) resume(t *testing.T) {
	if s.suspended {
		s.insist(t, func() error { _, err := s.Resume(bounded(t)); return err })
		s.suspended = false
	}
}

func (s *subject) wake(t *testing.T) {
	s.resume(t)
	s.check(t)
}

// becomeFork carries on in a fork and releases the original, so that the population stays the same.
func (s *subject) becomeFork(t *testing.T) {
	var forks []*client.Sandbox
	s.insist(t, func() (err error) {
		forks, err = s.Fork(bounded(t), 1)
		return err
	})
	s.check(t)
	must(t, s.Release(bounded(t)))
	s.Sandbox = forks[0]
	s.check(t)
}

func (s *subject) evict(t *testing.T) {
	s.insist(t, func() error {
		pod := s.pod(t)
		if pod.UID == "" {
			return errors.New("it is between two pods")
		}
		eviction := &policyv1.Eviction{DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID))}
		err := s.lab.kube.SubResource("eviction").Create(t.Context(), pod, eviction)
		if err == nil {
			s.awaitNewPod(t, pod)
		}
		return err
	})
	s.check(t)
}

// unsettled names a sandbox that a drain has left on its way to another node.
func (l *lab) unsettled(t *testing.T) error {
	phases := l.ns.Get(t, "sandboxes", `{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Phase")].reason} {end}`)
	if strings.Contains(phases, string(api.PhaseMoving)) || strings.Contains(phases, string(api.PhaseWaking)) {
		return fmt.Errorf("the phases are %s", phases)
	}
	return nil
}
