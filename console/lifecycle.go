package console

import (
	"context"
	"errors"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/client"
)

func (c *Console) suspend(ctx context.Context, r *http.Request, t target) (outcome, error) {
	suspend := t.handle.Suspend
	if confirmed(r) {
		suspend = t.handle.SuspendAndDiscard
	}
	memory, err := suspend(ctx)
	if lossy, ok := errors.AsType[*client.LossyError](err); ok {
		return ask(question{
			Title: "Suspend " + t.GetName() + ", and lose work?", Button: "Suspend anyway",
			Text: "Not all of it can be saved now:", Code: lossy.Message,
		})
	} else if err != nil {
		return outcome{}, err
	}
	return done(t.GetName() + " is suspended, " + withWhat(memory))
}

func (c *Console) resume(ctx context.Context, _ *http.Request, t target) (outcome, error) {
	memory, err := t.handle.Resume(ctx)
	if err != nil {
		return outcome{}, err
	}
	return done(t.GetName() + " is running, " + withWhat(memory))
}

func withWhat(memory client.Memory) string {
	switch {
	case memory.Kept:
		return "with its processes and files."
	case memory.FilesKept:
		return "with its files but not its processes."
	default:
		return "with only its volumes. " + memory.Message
	}
}

func (c *Console) fork(ctx context.Context, _ *http.Request, t target) (outcome, error) {
	forks, err := t.handle.Fork(ctx, 1)
	if err != nil {
		return outcome{}, err
	}
	fork := forks[0]
	text := "This is a new fork of " + t.GetName() + ", " + withWhat(client.Memory{Kept: !fork.FilesOnly(), FilesKept: true})
	return outcome{notice: notice{Text: text}, next: sandboxPath(fork.Namespace(), fork.Name())}, nil
}

// remove deletes the object itself, because a claim that is stuck has no sandbox for the SDK to attach to.
func (c *Console) remove(ctx context.Context, r *http.Request, t target) (outcome, error) {
	if !confirmed(r) {
		return ask(question{
			Title: "Delete " + t.GetName() + "?", Button: "Delete",
			Text: "This destroys its files and processes, and cannot be undone. Its forks, and volumes made with `paddock volume`, stay.",
		})
	}
	if err := c.kube.Delete(ctx, t.Object, kubeclient.Preconditions(metav1.Preconditions{UID: new(t.GetUID())})); err != nil {
		return outcome{}, err
	}
	deleted := outcome{notice: notice{Text: t.GetName() + " has been deleted."}, next: "sandboxes"}
	if c.pageBefore(r).Path == c.guard.base+"sandboxes" {
		deleted.next = "" // The list keeps its filters.
	}
	return deleted, nil
}
