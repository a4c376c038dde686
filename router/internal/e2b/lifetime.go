package e2b

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
)

var errPaused = refusal(http.StatusConflict, "the sandbox is paused; connect to it to resume it")

func (a *API) kill(c *call) error {
	s, err := a.find(c)
	if err == nil {
		err = a.remove(c.Context(), s.SandboxClaim)
	}
	if err != nil {
		return err
	}
	// Wait for the cache to see the deletion, so that this replica refuses a command that follows at once.
	ctx, cancel := context.WithTimeout(c.Context(), time.Second)
	defer cancel()
	_, _ = a.claims.await(ctx, s.SandboxClaim, func(*extensions.SandboxClaim) (bool, error) {
		return a.claims.get(s.Namespace, s.id()) == nil, nil
	})
	return c.reply(http.StatusNoContent, nil)
}

// findWith reads a call's body and then its sandbox.
func (a *API) findWith(c *call, body any) (*sandbox, error) {
	if err := c.decode(body); err != nil {
		return nil, err
	}
	return a.find(c)
}

func (a *API) setTimeout(c *call) error {
	var request struct{ Timeout *int64 }
	s, err := a.findWith(c, &request)
	switch err = cmp.Or(err, checkSeconds("timeout", request.Timeout)); {
	case err != nil:
		return err
	case request.Timeout == nil:
		return badRequest(`give the seconds from now, as in {"timeout": 300}`)
	}
	var stopped bool
	err = a.update(c.Context(), s, func() {
		if stopped = s.stopped(); !stopped {
			s.runFor(*request.Timeout)
		}
	})
	if err != nil {
		return err
	} else if stopped {
		return errPaused
	}
	return c.reply(http.StatusNoContent, nil)
}

func (a *API) setRetention(c *call) error {
	var request struct{ PausedRetentionSeconds *int64 }
	s, err := a.findWith(c, &request)
	if err = cmp.Or(err, checkSeconds("pausedRetentionSeconds", request.PausedRetentionSeconds)); err != nil {
		return err
	}
	err = a.update(c.Context(), s, func() {
		if s.Retention = request.PausedRetentionSeconds; s.stopped() {
			s.retainFrom(time.Now())
		} else if s.AutoPause {
			s.retainFrom(s.End)
		}
	})
	if err != nil {
		return err
	}
	return c.reply(http.StatusNoContent, nil)
}

func (a *API) connect(c *call) error {
	var request struct {
		Timeout *int64
		Memory  *bool
		resize
	}
	s, err := a.findWith(c, &request)
	if err != nil {
		return err
	}
	if err := cmp.Or(checkSeconds("timeout", request.Timeout), request.check(s.Size)); err != nil {
		return err
	}
	status, timeout := http.StatusOK, ptr.Deref(request.Timeout, defaultTimeout)
	switch {
	case s.paused() && !ptr.Deref(request.Memory, true):
		return notServed("resuming by a reboot")
	case s.stopped():
		status, err = http.StatusCreated, a.resume(c.Context(), s, timeout)
	default:
		err = a.update(c.Context(), s, func() {
			// Connecting never shortens a life, and must not give a deadline to a sandbox that has just been paused.
			if !s.stopped() && time.Until(s.End) < time.Duration(timeout)*time.Second {
				s.runFor(timeout)
			}
		})
	}
	if err != nil {
		return err
	}
	return a.replyWith(c, status, s)
}

// resume wakes a paused sandbox, and sets its new deadline last. Until then the sandbox is scheduled to pause again. So
// if it cannot start, or the router dies, it is neither killed with its files nor left running for ever.
func (a *API) resume(ctx context.Context, s *sandbox, timeout int64) error {
	// Carry on if the caller leaves, or the sandbox would keep that temporary deadline.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := a.update(ctx, s, s.beginChange)
	if err != nil {
		return err
	}
	handle, err := a.paddock.Attach(ctx, client.AttachOptions{Namespace: s.Namespace, Name: s.Name})
	if err == nil {
		_, err = handle.Resume(ctx)
	}
	if err == nil {
		err = a.awaitState(ctx, s, false)
	}
	if err != nil {
		return explain("the sandbox is still paused", err)
	}
	return a.update(ctx, s, func() {
		if !s.paused() {
			s.runFor(timeout)
		}
	})
}

// awaitState waits for the claim to show what its Sandbox has done, since the other calls read only the claim.
func (a *API) awaitState(ctx context.Context, s *sandbox, paused bool) error {
	claim, err := a.claims.await(ctx, s.SandboxClaim, func(claim *extensions.SandboxClaim) (bool, error) {
		return isPaused(claim) == paused, nil
	})
	*s = *sandboxOf(claim)
	return err
}

func (a *API) pause(c *call) error {
	var request struct{ Memory *bool }
	s, err := a.findWith(c, &request)
	if err != nil {
		return err
	}
	if s.paused() {
		return refusal(http.StatusConflict, "the sandbox is paused already")
	}
	// A caller who has stopped waiting still wants the pause.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context()), patience)
	defer cancel()
	// Lift the deadline first, or the sandbox could be killed while it is being saved.
	end := s.End
	if err := a.update(ctx, s, s.beginChange); err != nil {
		return err
	}
	err = a.suspend(ctx, s, ptr.Deref(request.Memory, true))
	if errors.As(err, new(*client.LossyError)) || errors.As(err, new(*client.SaveError)) {
		// The sandbox is still running. Restore its deadline, and give the owner at least a minute to react.
		updateErr := a.update(ctx, s, func() { s.runFor(max(int64(time.Until(end).Seconds()), 60)) })
		return cmp.Or(updateErr, explain("the sandbox was left running", err))
	} else if err != nil {
		return explain("the sandbox is still being paused", err)
	}
	err = a.update(ctx, s, func() {
		if !s.paused() { // Someone has resumed it meanwhile.
			return
		}
		s.Changing, s.End = false, time.Now().UTC()
		delete(s.Annotations, api.AnnotationSuspendAt)
		s.retainFrom(s.End)
	})
	if err != nil {
		return err
	}
	return c.reply(http.StatusNoContent, nil)
}

// suspend never loses files. Unless memory is wanted, it may end the sandbox's processes.
func (a *API) suspend(ctx context.Context, s *sandbox, memory bool) error {
	handle, err := a.paddock.Attach(ctx, client.AttachOptions{Namespace: s.Namespace, Name: s.Name})
	if err != nil {
		return err
	}
	_, err = handle.Suspend(ctx)
	if lossy, ok := errors.AsType[*client.LossyError](err); ok && !lossy.Files && !memory {
		target := &agents.Sandbox{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: handle.Name()}}
		stop := kubeclient.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":0}}`))
		err = a.kube.SubResource("scale").Patch(ctx, target, stop, kubeclient.WithSubResourceBody(&autoscalingv1.Scale{}))
		if err == nil {
			_, err = handle.Suspend(ctx) // Now it only waits.
		}
	}
	if err != nil {
		return err
	}
	return a.awaitState(ctx, s, true)
}

// explain tells a caller why a sandbox could not be stopped or started, and what state that leaves it in.
func explain(outcome string, err error) error {
	if lossy, ok := errors.AsType[*client.LossyError](err); ok && lossy.Files {
		return badRequest("%s, because %s", outcome, lossy.Message)
	} else if ok {
		return badRequest("%s, because %s. To accept that, pause its file system only", outcome, lossy.Message)
	}
	if errors.Is(err, client.ErrGone) || errors.Is(err, errNotFound) {
		return errNotFound
	}
	return refusal(http.StatusInternalServerError, "%s: %v", outcome, err)
}
