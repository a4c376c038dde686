package e2b_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// backend calls the sandbox API as a program would that tries again when its connection fails.
type backend struct {
	key    string
	router atomic.Pointer[string]
}

// call returns the answer, and how many tries had none.
func (b *backend) call(ctx context.Context, method, path, idempotencyKey, body string) (status int, answer []byte, unanswered int) {
	for ; ctx.Err() == nil && unanswered < 600; unanswered++ {
		req, _ := http.NewRequestWithContext(ctx, method, "http://"+*b.router.Load()+path, strings.NewReader(body))
		req.Header.Set("X-API-Key", b.key)
		// Under this header's canonical spelling, Go's transport would try again by itself, unseen.
		req.Header["idempotency-key"] = []string{idempotencyKey}
		resp, err := http.DefaultClient.Do(req)
		if err == nil {
			answer, err = io.ReadAll(resp.Body)
			if _ = resp.Body.Close(); err == nil {
				return resp.StatusCode, answer, unanswered
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	return 0, nil, unanswered
}

// createAndKill kills only the sandbox that it was told of, so a second one for the same key would be left over.
func (b *backend) createAndKill(ctx context.Context, job string) (interrupted bool, err error) {
	body := `{"timeout": 3600, "metadata": {"job": "` + job + `"}, "envVars": {"JOB": "` + job + `"}}`
	var created struct{ SandboxID string }
	status, answer, unanswered := b.call(ctx, http.MethodPost, "/v2/sandboxes", job, body)
	if status != http.StatusCreated || json.Unmarshal(answer, &created) != nil {
		return false, fmt.Errorf("create: %d %s", status, answer)
	}
	var listed []struct{ SandboxID string }
	_, answer, _ = b.call(ctx, http.MethodGet, "/v2/sandboxes?metadata=job%3D"+job, "", "")
	if json.Unmarshal(answer, &listed) != nil || len(listed) != 1 || listed[0] != created {
		return false, fmt.Errorf("created %s, and the job has %s", created.SandboxID, answer)
	}
	status, answer, lost := b.call(ctx, http.MethodDelete, "/sandboxes/"+created.SandboxID, "", "")
	if status != http.StatusNoContent && (status != http.StatusNotFound || lost == 0) {
		return false, fmt.Errorf("kill: %d %s", status, answer)
	}
	return unanswered > 0, nil
}

func TestRouterKilledAmongCreatesLeaksAndDoublesNothing(t *testing.T) {
	const creates, atOnce = 200, 4
	ns, admin := labtest.NewStarter(t)
	b := &backend{key: labtest.Shell(t, admin, "paddock key create tests")}
	routers := strings.Fields(labtest.Release.Kubectl(t, "get", "pods", "--selector=paddock.dev/component=router", "--output=name"))
	if len(routers) < 2 {
		t.Fatalf("want two routers, and the lab has %v", routers)
	}
	forward := func(pod string) *string {
		return new(labtest.Serve(t, exec.Command("kubectl", "port-forward", "--namespace="+string(labtest.Release), pod, ":8080")))
	}
	b.router.Store(forward(routers[0]))
	kill, survivor := labtest.Killer(t, routers[0]), forward(routers[1])

	var next, interrupted atomic.Int32
	var workers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer workers.Wait()
	defer stop()
	for range atOnce {
		workers.Go(func() {
			for job := next.Add(1); job <= creates && ctx.Err() == nil; job = next.Add(1) {
				if again, err := b.createAndKill(ctx, strconv.Itoa(int(job))); err != nil {
					t.Errorf("job %d: %v", job, err)
					stop()
				} else if again {
					interrupted.Add(1)
				}
			}
		})
	}
	for next.Load() < creates/2 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	if t.Failed() {
		return
	}
	kill()
	b.router.Store(survivor)
	workers.Wait()

	if t.Logf("%d of %d creates were cut off and made again", interrupted.Load(), creates); interrupted.Load() == 0 {
		t.Error("the kill interrupted no create, so this run proves nothing")
	}
	expectNoSandboxes(t, ns)
}
