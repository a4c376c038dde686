package durability_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

func TestWritersLiveThroughRollingDrains(t *testing.T) {
	l := newLab(t)
	l.pool(t, "writer", 0)
	writers := make([]*writer, 20)
	sideBySide(t, "claim", len(writers), func(t *testing.T, i int) {
		writers[i] = &writer{box: l.claim(t, "writer", fmt.Sprint("writer-", i)), withCommands: i%5 == 0}
	})

	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	for _, w := range writers {
		group.Go(func() { w.keepWriting(ctx, t) })
	}
	for _, node := range append(l.nodes, l.nodes...) {
		moved := 0
		for _, pod := range l.pods(t) {
			if pod.Spec.NodeName == node {
				moved++
			}
		}
		began := time.Now()
		took := l.drain(t, node)
		for _, w := range writers {
			w.awaitPhase(t, api.PhaseRunning)
		}
		t.Logf("the drain of %s, with %d sandboxes, took %v; all ran again after %v", node, moved, took, time.Since(began).Round(time.Second))
		if t.Failed() {
			t.FailNow()
		}
	}
	stop()
	group.Wait()

	files, failures, losses, longest := 0, 0, 0, time.Duration(0)
	for _, w := range writers {
		// This is also the first call after the last move for a writer that was waiting.
		eventually(t, func() error { return w.attempt(bounded(t), t) })
		w.expectIntact(t)
		files, failures, losses, longest = files+len(w.files), failures+w.failures, losses+w.losses, max(longest, w.longest)
	}
	t.Logf("%d acknowledged files are all there; %d writes failed; %d reports of ended commands; the longest write took %v",
		files, failures, losses, longest.Round(time.Second))
}

// writer writes a numbered file every two seconds.
type writer struct {
	*box
	// withCommands is for a few writers only, since a command takes far more processor time than an upload.
	withCommands bool
	// failures counts the writes that were not acknowledged, and losses the reports of ended processes.
	failures, losses int
	longest          time.Duration
}

func (w *writer) keepWriting(ctx context.Context, t *testing.T) {
	for ctx.Err() == nil {
		_ = w.attempt(t.Context(), t) // A write that fails is counted, and promises nothing.
		time.Sleep(2 * time.Second)
	}
}

func (w *writer) attempt(ctx context.Context, t *testing.T) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	write, began := w.upload, time.Now()
	if w.withCommands {
		write = w.echo
	}
	err := write(ctx)
	w.longest = max(w.longest, time.Since(began))
	switch lost, isLoss := errors.AsType[*client.LostError](err); {
	case isLoss && (lost.Files || w.lab.memory || !w.withCommands):
		t.Errorf("%s: %v", w.ClaimName(), err)
	case isLoss:
		w.losses++ // Without memory sleep, a move ends the command that it finds running.
	case err != nil:
		w.failures++
		t.Logf("%s: %v", w.ClaimName(), err)
	}
	return err
}
