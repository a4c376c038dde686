package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

// target is the sandbox that a request names, as the API server has it now.
type target struct {
	entry
	// sandbox and handle are nil while a claim has no Sandbox.
	sandbox *agents.Sandbox
	handle  *client.Sandbox
}

var errNoSandboxYet = errors.New("the claim has no sandbox yet")

// find looks for a claim and then for a Sandbox. If the request has a uid, it must be theirs.
func (c *Console) find(ctx context.Context, r *http.Request) (t target, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	key := kubeclient.ObjectKey{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	missing := notFoundError{fmt.Errorf("namespace %.80s has no sandbox named %.80s; it may have been deleted", key.Namespace, key.Name)}
	if len(validation.IsDNS1123Label(key.Namespace))+len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return t, missing
	}
	if t, err = c.read(ctx, key); apierrors.IsNotFound(err) {
		return t, missing
	} else if err != nil {
		return t, err
	}
	replaced := notFoundError{fmt.Errorf("%s has been deleted since that page was shown, and the name is now another sandbox's", key.Name)}
	if uid := r.URL.Query().Get("uid"); uid != "" && uid != string(t.GetUID()) {
		return t, replaced
	}
	if t.sandbox == nil {
		return t, nil
	}
	if t.handle, err = c.options.SDK.Attach(ctx, client.AttachOptions{Namespace: key.Namespace, Name: t.GetName()}); err != nil {
		return t, err
	} else if t.handle.UID() != string(t.GetUID()) {
		return t, replaced
	}
	t.handle.OnLoss(func(*client.LostError) {}) // Every page of the sandbox shows its latest loss.
	return t, nil
}

func (c *Console) read(ctx context.Context, key kubeclient.ObjectKey) (target, error) {
	var claim extensions.SandboxClaim
	var sandbox agents.Sandbox
	err := c.kube.Get(ctx, key, &claim)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		if sandboxErr := c.kube.Get(ctx, key, &sandbox); apierrors.IsNotFound(sandboxErr) {
			return target{}, err // A claim that the user may not see is not known to be missing.
		} else if sandboxErr != nil {
			return target{}, sandboxErr
		}
		owner := ownership.Claim(&sandbox)
		if owner == nil {
			return target{entry: bareEntry(&sandbox), sandbox: &sandbox}, nil
		}
		// Links from forks have the Sandbox's own name.
		err = c.kube.Get(ctx, kubeclient.ObjectKey{Namespace: key.Namespace, Name: owner.Name}, &claim)
	}
	if err != nil {
		return target{}, err
	}
	t := target{entry: claimEntry(&claim)}
	if key.Name = t.sandboxName; key.Name == "" {
		return t, nil
	}
	if err = c.kube.Get(ctx, key, &sandbox); err == nil {
		t.sandbox = &sandbox
	}
	return t, kubeclient.IgnoreNotFound(err)
}

// Node is empty while there is no pod.
func (t target) Node() string {
	if t.sandbox == nil {
		return ""
	}
	return t.sandbox.Status.NodeName
}

// Bound reports whether there is a Sandbox.
func (t target) Bound() bool { return t.handle != nil }

// tabLoader is called only for a target that is Bound. To ask the guest, it must use a passive handle.
type tabLoader func(context.Context, *http.Request, target) (any, error)

type sandboxView struct {
	target
	Tab     string
	Tabs    []string
	Content any
	Err     error
}

var tabs = []string{"timeline", "terminal", "files", "processes", "previews", "policy", "forks"}

func (c *Console) tab(name string, load tabLoader) pageLoader {
	return func(ctx context.Context, r *http.Request) (page, error) {
		t, err := c.find(ctx, r)
		if err != nil {
			return page{}, err
		}
		view := sandboxView{target: t, Tab: name, Tabs: tabs}
		if t.Bound() {
			view.Content, view.Err = load(ctx, r, t)
		}
		return page{Template: "sandbox", Title: t.GetName(), Section: "sandboxes", Refresh: refreshRead, Data: view}, nil
	}
}

// sandboxAction is something that is done to the sandbox that a request names.
type sandboxAction func(context.Context, *http.Request, target) (outcome, error)

// on calls act only with a target that is Bound.
func (c *Console) on(act sandboxAction) action {
	return c.onAny(func(ctx context.Context, r *http.Request, t target) (outcome, error) {
		if !t.Bound() {
			return outcome{}, errNoSandboxYet
		}
		return act(ctx, r, t)
	})
}

func (c *Console) onAny(act sandboxAction) action {
	return func(ctx context.Context, r *http.Request) (outcome, error) {
		t, err := c.find(ctx, r)
		if err != nil {
			return outcome{}, err
		}
		return act(ctx, r, t)
	}
}
