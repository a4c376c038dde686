package integration

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/controller/internal/app"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// replica is one run of the controller.
type replica struct {
	*wire
	cancel context.CancelFunc
	done   chan struct{}
	clock  skippingClock
	// activity is what every guest answers.
	activity atomic.Pointer[guestwire.Activity]
}

// skippingClock runs as the real one does, but a test can put it ahead.
type skippingClock struct {
	clock.RealClock
	ahead atomic.Int64
}

func (c *skippingClock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

func (c *skippingClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// skip lets time pass for an exclusive controller. Its timers are real, so the objects that should notice are poked.
func (w *world) skip(by time.Duration, claim string) {
	w.Helper()
	sandbox := w.claimIs(claim).Status.Sandbox.Name
	w.controller.clock.ahead.Add(int64(by))
	// If the jump has ended the claim, the controller may delete it before it is poked.
	w.must(client.IgnoreNotFound(w.tryPoke("Sandbox", sandbox)))
	w.must(client.IgnoreNotFound(w.tryPoke("SandboxClaim", claim)))
}

func launch(t *testing.T, trouble faults, flags ...string) *replica {
	t.Helper()
	var options app.Options
	defaults := []string{"--namespace=" + release, "--guest-image=guest:1", "--health-listen=0", "--metrics-listen=0", "--lease-duration=5m",
		"--runtime-classes=gvisor=gvisor,late=kata"}
	if err := options.Flags().Parse(append(defaults, flags...)); err != nil {
		t.Fatal(err)
	}
	running, cancel := context.WithCancel(ctx)
	r := &replica{wire: &wire{faults: trouble, random: rand.New(rand.NewPCG(trouble.seed, 0))}, cancel: cancel, done: make(chan struct{})}
	r.activity.Store(&guestwire.Activity{})
	options.AskGuest = func(context.Context, *corev1.Pod) (guestwire.Activity, error) { return *r.activity.Load(), nil }
	config := rest.CopyConfig(asController)
	config.Wrap(r.wrap)
	go func() {
		defer close(r.done)
		// A process that has exited writes nothing more.
		defer r.dead.Store(true)
		if err := app.Run(running, config, options, &r.clock); err != nil && running.Err() == nil {
			println("a replica exited:", err.Error())
		}
	}()
	return r
}

// kill ends a replica as a crash would: it finishes nothing and keeps the lease.
func (r *replica) kill() {
	r.dead.Store(true)
	r.cancel()
}

// stop ends a replica in good order.
func (r *replica) stop() {
	r.cancel()
	<-r.done
}

func lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: release, Name: "paddock-controller"}}
}

var common struct {
	sync.Mutex
	*replica
}

// shared returns a namespace that the common controller serves.
func shared(t *testing.T) *world {
	t.Parallel()
	common.Lock()
	defer common.Unlock()
	if common.replica == nil {
		_ = admin.Delete(ctx, lease())
		common.replica = launch(t, faults{})
	}
	w := newWorld(t)
	w.controller = common.replica
	return w
}

func stopShared() {
	if common.replica != nil {
		common.stop()
		common.replica = nil
	}
}

// exclusive returns a namespace in a cluster where no controller runs yet.
func exclusive(t *testing.T) *world {
	stopShared()
	w := newWorld(t)
	w.must(client.IgnoreNotFound(admin.Delete(ctx, lease())))
	return w
}

// start runs a replica until the test ends.
func (w *world) start(trouble faults, flags ...string) *replica {
	r := launch(w.T, trouble, flags...)
	w.Cleanup(func() { r.kill(); <-r.done })
	w.controller = r
	return r
}

// restart crashes the controller and starts another that need not wait for the lease.
func (w *world) restart(trouble faults, flags ...string) {
	w.controller.kill()
	w.must(client.IgnoreNotFound(admin.Delete(ctx, lease())))
	w.start(trouble, flags...)
}
