package upgrade_test

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestWithMemorySleep(t *testing.T) {
	upgrade(t, []scenario{
		keepsRunning("running", start),
		keepsRunning("woken", func(t *testing.T, s *sandbox) {
			start(t, s)
			s.fallAsleep(t)
			s.expectSame(t)
		}),
		{"asleep on its node", sleepOnNode, wake},
		{"asleep in the store", sleepInStore, wake},
		{"suspended", suspend, resume},
		{"snapshot", takeSnapshot, fork},
		{"evicted", start, evict},
		{"spare", fillPool, claimSpare},
	})
}

func start(t *testing.T, s *sandbox) {
	s.create(t)
	s.startCounter(t)
}

// keepsRunning checks that the upgrade leaves the pod alone.
func keepsRunning(name string, prepare func(*testing.T, *sandbox)) scenario {
	const identity = "{.metadata.uid} {.status.containerStatuses[0].containerID}"
	var before string
	return scenario{name, func(t *testing.T, s *sandbox) {
		prepare(t, s)
		before = s.pod(t, identity)
	}, func(t *testing.T, s *sandbox) {
		if after := s.pod(t, identity); after != before {
			t.Errorf("the pod and container were %s, and are %s", before, after)
		}
		wake(t, s)
	}}
}

func wake(t *testing.T, s *sandbox) {
	s.expectSame(t)
	s.expectToSleepAgain(t)
}

// sleepOnNode deletes the store's copy, which would hide a failure to read the node's.
func sleepOnNode(t *testing.T, s *sandbox) {
	start(t, s)
	s.fallAsleep(t)
	uid, _ := s.snapshot(t)
	key := labtest.StoredKey(t, uid)
	labtest.Store(t, "--request DELETE "+labtest.Bucket+"/"+key)
}

// sleepInStore deletes the node's copy.
func sleepInStore(t *testing.T, s *sandbox) {
	start(t, s)
	s.fallAsleep(t)
	uid, node := s.snapshot(t)
	folder := labtest.NodePath(node, "var/lib/paddock/snapshots/"+uid)
	if _, err := os.Stat(folder); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(folder); err != nil {
		t.Fatal(err)
	}
}

func suspend(t *testing.T, s *sandbox) {
	start(t, s)
	s.paddock(t, "suspend", s.claim)
}

func resume(t *testing.T, s *sandbox) {
	if pods := s.ns.Kubectl(t, "get", "pods", "--selector=!paddock.dev/waiting", "--output=name"); pods != "" {
		t.Errorf("the sandbox is suspended, and there are pods: %s", pods)
	}
	s.paddock(t, "resume", s.claim)
	wake(t, s)
}

// takeSnapshot removes the original, so that a fork has nothing but the snapshot to start from.
func takeSnapshot(t *testing.T, s *sandbox) {
	start(t, s)
	s.paddock(t, "snapshot", s.claim, "prepared")
	s.snapshot(t)
	s.paddock(t, "rm", s.claim)
}

func fork(t *testing.T, s *sandbox) {
	forks := strings.Fields(s.paddock(t, "fork", "--snapshot=prepared", "--count=2"))
	if len(forks) != 2 {
		t.Fatalf("the forks are %q, want two", forks)
	}
	first, second := *s, *s
	first.claim, second.claim = forks[0], forks[1]
	first.expectSame(t)
	wake(t, &second)
}

// evict finds the limit of an upgrade: the old guest ends at SIGTERM, before it can be saved. The loss must be
// reported, and the new pod must survive what the old one did not.
func evict(t *testing.T, s *sandbox) {
	s.deletePod(t)
	s.ns.Await(t, s.object(t), `{.status.conditions[?(@.type=="Lost")].reason}`, api.ReasonFilesLost)
	s.lost = s.lastLoss(t)
	s.ns.AwaitReady(t, s.object(t))
	s.fill(t)
	s.startCounter(t)
	s.deletePod(t)
	s.expectSame(t)
}

func fillPool(t *testing.T, s *sandbox) {
	s.ns.Kubectl(t, "scale", "sandboxwarmpool/"+pool, "--replicas=1")
	s.ns.Await(t, "sandboxwarmpool/"+pool, "{.status.readyReplicas}", "1")
	s.spare = s.ns.Kubectl(t, "get", "sandboxes", "--output=name")
}

func claimSpare(t *testing.T, s *sandbox) {
	s.awaitNewSpare(t)
	start(t, s)
	s.expectToSleepAgain(t)
}
