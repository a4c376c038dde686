// Package saveport serves the guest's save port, through which the pod's node agent freezes a sandbox, downloads its
// folders and restores them. Package guestwire describes the calls.
package saveport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/marks"
	"github.com/paddock-sandbox/paddock/guest/internal/proctree"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const freezeTime = 20 * time.Second

// lateFreezeTime is how long a last-chance freeze may take to stop the processes once freezeTime has run out.
const lateFreezeTime = 2 * time.Second

// Options configure a Keeper.
type Options struct {
	// Folders maps the key of each folder that is saved with the sandbox to its absolute path.
	Folders    map[string]string
	Marks      marks.Folder
	AwaitFiles bool
	Gate       *gate.Gate
	Activity   func(processesOnly bool) (guestwire.Activity, error)
}

// Keeper serves the save port, and tracks whether the sandbox is waiting for files, frozen or told to stop.
type Keeper struct {
	options Options
	// Each of these three channels is closed once, when its event happens.
	delivered, serving, stopped chan struct{}
	freezes                     chan struct{}

	// unpacking is held for the whole of a PUT. It is taken before mu.
	unpacking sync.Mutex
	// broken is the set of folders, by key, whose last restore failed partway.
	broken map[string]bool

	mu      sync.Mutex
	freezer proctree.Freezer
	// frozen is non-nil while the sandbox is frozen, and is cancelled when it thaws.
	frozen    context.Context
	endFreeze context.CancelFunc
	// frozenIn is the UID of the pod in which the freeze was asked for.
	frozenIn string
}

// conflict is the error for a call that the current state does not allow. It is answered with 409.
type conflict string

func (c conflict) Error() string { return string(c) }

const (
	errAwaiting = conflict("the guest still waits for its files; put them and then start it")
	errStopping = conflict("the guest has been told to stop")
	errMoved    = conflict("the sandbox has moved to another pod since this call began")
)

// New returns a Keeper. If the container has restarted, it recovers the earlier guest's state from the marks on disk.
func New(options Options) *Keeper {
	k := &Keeper{
		options: options, broken: map[string]bool{}, freezes: make(chan struct{}, 1),
		delivered: make(chan struct{}), serving: make(chan struct{}), stopped: make(chan struct{}),
	}
	if !options.AwaitFiles || options.Marks.Has(marks.Delivered, podUID()) {
		close(k.delivered)
	}
	if options.Marks.Has(marks.Frozen, podUID()) {
		_ = options.Gate.Close(context.Background()) // No work has started yet, so this cannot block.
		k.beginFreeze(podUID())
	}
	return k
}

// podUID reads the environment each time, because a restore changes the pod's UID.
func podUID() string { return os.Getenv(egresswire.EnvPodUID) }

// Delivered is closed once the guest need not wait for files.
func (k *Keeper) Delivered() <-chan struct{} { return k.delivered }

// Stopped is closed once the node has told the guest to stop.
func (k *Keeper) Stopped() <-chan struct{} { return k.stopped }

// Freezes gets a value after a freeze has begun.
func (k *Keeper) Freezes() <-chan struct{} { return k.freezes }

// Serving records that the guest's main port is about to serve, which lets the node's start call return.
func (k *Keeper) Serving() { close(k.serving) }

// Frozen returns nil, or a context that ends with the thaw.
func (k *Keeper) Frozen() context.Context {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.frozen
}

// MovedIn thaws a sandbox whose memory was saved while it was frozen, and has been restored into another pod.
func (k *Keeper) MovedIn() {
	k.mu.Lock()
	defer k.mu.Unlock()
	// Do not undo a freeze that the new pod's node has requested since the restore.
	if k.frozen == nil || k.frozenIn == podUID() {
		return
	}
	// Refuse the waiting requests, because their connections belonged to the old pod.
	k.options.Gate.TurnAway()
	k.release()
}

// freeze stops the sandbox for the pod whose UID is askedIn. The sandbox's memory can be saved in the middle of the
// call, which then carries on in another pod. That pod's node knows nothing of the freeze and would never thaw it. So
// the freeze is refused if the move is already known, and is otherwise recorded under the old pod, for MovedIn to undo.
func (k *Keeper) freeze(ctx context.Context, askedIn string, lastChance bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case askedIn != podUID():
		return errMoved
	case !isDone(k.delivered):
		return errAwaiting
	case isDone(k.stopped):
		return errStopping
	case k.frozen != nil && k.frozenIn == askedIn:
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, freezeTime)
	defer cancel()
	err := k.options.Gate.Close(ctx)
	if err != nil {
		err = errors.New("a write to the work folder does not end; try again")
		// That wait used up the time, and a last-chance freeze still needs some to stop every process.
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lateFreezeTime)
		defer cancel()
	}
	if err == nil || lastChance {
		err = k.freezer.Freeze(ctx)
	}
	if err != nil && lastChance {
		slog.Warn("saving the files although something may still write to them", "error", err)
	} else if err != nil {
		if k.frozen == nil {
			k.release()
		}
		return err
	}
	// A full disk must not keep the files from being saved.
	if err := k.options.Marks.Set(marks.Frozen, askedIn); err != nil {
		slog.Warn("the freeze will not outlast a restart of the container", "error", err)
	}
	k.beginFreeze(askedIn)
	return nil
}

func (k *Keeper) beginFreeze(askedIn string) {
	k.frozenIn = askedIn
	if k.frozen != nil {
		return
	}
	k.frozen, k.endFreeze = context.WithCancel(context.Background())
	select {
	case k.freezes <- struct{}{}:
	default:
	}
}

func (k *Keeper) thaw(context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if isDone(k.stopped) {
		return errStopping
	}
	k.release()
	return nil
}

func (k *Keeper) release() {
	if k.frozen != nil {
		k.endFreeze()
		k.frozen = nil
	}
	if err := k.options.Marks.Clear(marks.Frozen); err != nil {
		slog.Warn("the sandbox will be frozen after a restart of the container", "error", err)
	}
	k.freezer.Thaw()
	k.options.Gate.Open()
}

func (k *Keeper) start(ctx context.Context) error {
	if err := k.endWait(); err != nil {
		return err
	}
	select {
	case <-k.serving:
		return nil
	case <-k.stopped:
		return errStopping
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *Keeper) endWait() error {
	k.unpacking.Lock()
	defer k.unpacking.Unlock()
	if isDone(k.delivered) {
		return nil
	}
	for key := range k.broken {
		return conflict(fmt.Sprintf("the folder %q holds only a part of its files; put it again", key))
	}
	if err := k.options.Marks.Set(marks.Delivered, podUID()); err != nil {
		return fmt.Errorf("cannot write to the state folder: %w", err)
	}
	close(k.delivered)
	return nil
}

func (k *Keeper) stop(context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !isDone(k.stopped) {
		k.options.Gate.TurnAway()
		close(k.stopped)
	}
	return nil
}

func isDone(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
