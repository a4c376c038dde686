package callers

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

const (
	// confirmRate is how many reads a second one spare can cause.
	confirmRate    = 10
	confirmTimeout = 5 * time.Second
	// A claim's creator never changes, so these only bound memory.
	maxCreators, creatorLifetime = 10_000, 24 * time.Hour
)

var (
	sandboxes = agents.GroupVersion.WithResource("sandboxes")
	claims    = extensions.GroupVersion.WithResource("sandboxclaims")
)

// confirmation lets the callers of Confirm share reads.
type confirmation struct {
	mu    sync.Mutex
	reads *rate.Limiter
	// began is when the last read began, and err is how it ended.
	began time.Time
	err   error
}

// Owner is what a Sandbox's metadata says of whose it is, and of what they have asked for.
type Owner struct {
	Request egresswire.Request
	// Claim is empty for a spare and for a bare Sandbox. Only a bare Sandbox has its Creator here.
	Claim    string
	ClaimUID types.UID
	Creator  string
}

func ownerOf(sandbox metav1.Object) Owner {
	// A request that cannot be read denies everything.
	request, _ := egresswire.ParseRequest(sandbox.GetAnnotations()[api.AnnotationNetwork])
	if claim := ownership.Claim(sandbox); claim != nil {
		return Owner{Request: request, Claim: claim.Name, ClaimUID: claim.UID}
	}
	return Owner{Request: request, Creator: sandbox.GetAnnotations()[api.AnnotationCreator]}
}

// SetOwner records a Sandbox that is not a spare.
func (d *Directory) SetOwner(sandbox types.UID, owner Owner) {
	d.mu.Lock()
	defer d.mu.Unlock()
	before, known := d.owners[sandbox]
	d.owners[sandbox] = owner
	if known && reflect.DeepEqual(before, owner) {
		return
	}
	for _, e := range d.pods {
		if e.SandboxUID == sandbox {
			d.give(e, owner)
		}
	}
}

func (d *Directory) forgetOwner(sandbox types.UID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.owners, sandbox)
}

func (d *Directory) give(e *entry, owner Owner) {
	if !reflect.DeepEqual(e.owner, owner) {
		e.owner = owner
		d.refresh(e)
	}
}

func (d *Directory) watched(sandbox *Sandbox) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	_, known := d.owners[sandbox.UID]
	return known
}

// Confirm makes sure that a sandbox's Policy has its claim's settings. A warm claim's first command can get here
// before the watch tells of the claim, so a sandbox that still looks like a spare is read afresh.
func (d *Directory) Confirm(ctx context.Context, sandbox *Sandbox) *allow.Denial {
	if d.watched(sandbox) {
		return nil
	}
	asked, c := time.Now(), &sandbox.confirmation
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.began.After(asked) {
		// Others are waiting for this read too, so it outlasts its caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), confirmTimeout)
		defer cancel()
		if c.err = c.reads.Wait(ctx); c.err == nil {
			c.began = time.Now()
			c.err = d.reread(ctx, sandbox)
		}
	}
	if c.err == nil || d.watched(sandbox) {
		return nil
	}
	sandbox.FloodLog.Do(func() {
		slog.Warn("a Sandbox cannot be read, so its traffic is refused", "namespace", sandbox.Namespace, "sandbox", sandbox.Name, "error", c.err)
	})
	return allow.Denyf(allow.UnknownCaller, "This sandbox's own network settings cannot be read from the Kubernetes API. Try again.")
}

func (d *Directory) reread(ctx context.Context, sandbox *Sandbox) error {
	object, err := d.read(ctx, sandboxes, sandbox.Namespace, sandbox.Name, sandbox.UID)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	// Once the watch knows the Sandbox, it alone is followed, since it tells of changes in order.
	if _, known := d.owners[sandbox.UID]; !known && d.pods[sandbox.Pod] != nil {
		d.give(d.pods[sandbox.Pod], ownerOf(object))
	}
	return nil
}

func (d *Directory) read(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, uid types.UID) (metav1.Object, error) {
	object, err := d.metadata.Resource(resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil && object.UID != uid {
		err = errors.New("a later object has taken the name")
	}
	return object, err
}

// OwnerOf returns the owner of a sandbox that has passed Confirm, with its creator if one is on record.
func (d *Directory) OwnerOf(ctx context.Context, sandbox *Sandbox) (Owner, error) {
	var owner Owner
	d.mu.RLock()
	if e := d.pods[sandbox.Pod]; e != nil {
		owner = e.owner
	}
	d.mu.RUnlock()
	if owner.Claim == "" {
		return owner, nil
	}
	if creator, found := d.creators.Get(owner.ClaimUID); found {
		owner.Creator = creator.(string)
		return owner, nil
	}
	ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
	defer cancel()
	claim, err := d.read(ctx, claims, sandbox.Namespace, owner.Claim, owner.ClaimUID)
	if err != nil {
		return owner, err
	}
	owner.Creator = claim.GetAnnotations()[api.AnnotationCreator]
	d.creators.Add(owner.ClaimUID, owner.Creator, creatorLifetime)
	return owner, nil
}
