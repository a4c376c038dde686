// Package callers knows which sandbox has a source address, and what its rules are.
package callers

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/metadata"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/tally"
)

// A pod can call before the kubelet has reported its address, so an unknown caller waits a little.
const (
	patience                   = 2 * time.Second
	maxWaiting, maxWaitingEach = 1024, 16
)

// Fence names the pods that share rules.
type Fence struct{ Namespace, Label string }

// Pod is what the directory needs of a sandbox's pod.
type Pod struct {
	UID types.UID
	Fence
	Sandbox    string
	SandboxUID types.UID
	// Addresses is empty once the pod has finished.
	Addresses []netip.Addr
	// Ending is set once it is being deleted, after which its address can pass on before we hear of it.
	Ending bool
	// Waiting is set while it is an empty pod of no sandbox, which may only prove its fence.
	Waiting bool
}

type entry struct {
	Pod
	sandbox *Sandbox
	// owner outlasts its Sandbox, so that a pod which is about to go does not get back what it gave up.
	owner Owner
}

// Directory maps addresses to sandboxes.
type Directory struct {
	clusterDomain string
	// Patience is how long Identify waits to hear of an address.
	Patience time.Duration
	// Tallies has the hosts of each sandbox that still has a Sandbox or a pod.
	Tallies tally.Store

	// metadata asks the API server, and not a watch.
	metadata metadata.Interface
	// creators has those of claims, by UID.
	creators *cache.LRUExpireCache

	waitMu  sync.Mutex
	waiting int
	waiters map[netip.Addr]int

	mu        sync.RWMutex
	pods      map[types.UID]*entry
	byAddress map[netip.Addr][]*entry
	policies  map[Fence]*allow.Policy
	// owners has every Sandbox that is not a spare, by UID.
	owners map[types.UID]Owner
	// changed is closed and replaced when a pod changes.
	changed chan struct{}
}

// NewDirectory returns an empty directory.
func NewDirectory(clusterDomain string) *Directory {
	return &Directory{
		clusterDomain: clusterDomain, Patience: patience,
		pods: map[types.UID]*entry{}, byAddress: map[netip.Addr][]*entry{},
		policies: map[Fence]*allow.Policy{},
		owners:   map[types.UID]Owner{}, creators: cache.NewLRUExpireCache(maxCreators),
		changed: make(chan struct{}), waiters: map[netip.Addr]int{},
	}
}

// AddressOf returns the IP address of one end of a TCP or UDP connection, in the form that pods report.
func AddressOf(end net.Addr) netip.Addr {
	if ip, ok := end.(interface{ AddrPort() netip.AddrPort }); ok {
		return ip.AddrPort().Addr().Unmap()
	}
	return netip.Addr{}
}

// Identify returns the one running sandbox that has an address.
func (d *Directory) Identify(ctx context.Context, address netip.Addr) (*Sandbox, *allow.Denial) {
	return d.await(ctx, address, false)
}

// PodAt returns the UID of the pod that has an address, even if it is a waiting pod.
func (d *Directory) PodAt(ctx context.Context, address netip.Addr) (types.UID, *allow.Denial) {
	sandbox, denial := d.await(ctx, address, true)
	if denial != nil {
		return "", denial
	}
	return sandbox.Pod, nil
}

func (d *Directory) await(ctx context.Context, address netip.Addr, orWaiting bool) (*Sandbox, *allow.Denial) {
	sandbox, denial, changed := d.find(address, orWaiting)
	if denial == nil {
		return sandbox, nil
	}
	if !d.beginWait(address) {
		return nil, denial
	}
	defer d.endWait(address)
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	for denial != nil {
		select {
		case <-changed:
			sandbox, denial, changed = d.find(address, orWaiting)
		case <-ctx.Done():
			return nil, denial
		}
	}
	return sandbox, nil
}

func (d *Directory) beginWait(address netip.Addr) bool {
	d.waitMu.Lock()
	defer d.waitMu.Unlock()
	if d.waiting >= maxWaiting || d.waiters[address] >= maxWaitingEach {
		return false
	}
	d.waiting++
	d.waiters[address]++
	return true
}

func (d *Directory) endWait(address netip.Addr) {
	d.waitMu.Lock()
	defer d.waitMu.Unlock()
	d.waiting--
	if d.waiters[address]--; d.waiters[address] == 0 {
		delete(d.waiters, address)
	}
}

// Namespace returns that of the running sandbox with an address, or "". It does not wait.
func (d *Directory) Namespace(address netip.Addr) string {
	if sandbox, denial, _ := d.find(address, true); denial == nil {
		return sandbox.Namespace
	}
	return ""
}

// HasAddress reports whether any sandbox's pod has an address, even a pod that is waiting or being deleted.
func (d *Directory) HasAddress(address netip.Addr) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return len(d.byAddress[address]) > 0
}

func (d *Directory) find(address netip.Addr, orWaiting bool) (*Sandbox, *allow.Denial, <-chan struct{}) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	holders := d.byAddress[address]
	switch {
	case len(holders) == 0:
		return nil, allow.Denyf(allow.UnknownCaller,
			"No running sandbox has the address %s. If a sandbox sent this, check that the cluster does not rewrite source addresses on the way to a Service.", address), d.changed
	case slices.ContainsFunc(holders, d.shares):
		return nil, allow.Denyf(allow.UnknownCaller, "Several pods report the address %s, or another address of this pod. Delete the one that is no longer running.", address), d.changed
	case holders[0].Ending:
		return nil, allow.Denyf(allow.UnknownCaller, "The pod with the address %s is being deleted.", address), d.changed
	case holders[0].Waiting && !orWaiting:
		// A restored sandbox can call before the watch shows whose the pod has become.
		return nil, allow.Denyf(allow.UnknownCaller, "The pod with the address %s is no sandbox's yet.", address), d.changed
	}
	return holders[0].sandbox, nil, nil
}

func (d *Directory) shares(e *entry) bool {
	return slices.ContainsFunc(e.Addresses, func(a netip.Addr) bool { return len(d.byAddress[a]) > 1 })
}

// Sandboxes returns every sandbox that has an address.
func (d *Directory) Sandboxes() []*Sandbox {
	d.mu.RLock()
	defer d.mu.RUnlock()
	list := make([]*Sandbox, 0, len(d.pods))
	for _, e := range d.pods {
		list = append(list, e.sandbox)
	}
	return list
}

// SetPod records a pod as it is now. One with no addresses is forgotten.
func (d *Directory) SetPod(pod Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.pods[pod.UID]
	if e == nil {
		if len(pod.Addresses) == 0 {
			return
		}
		e = &entry{sandbox: d.newSandbox(&pod), owner: d.owners[pod.SandboxUID]}
		d.pods[pod.UID] = e
	}
	if e.Waiting && pod.SandboxUID != "" {
		d.Tallies.Release(e.sandbox.tallyKey())
		e.sandbox, e.owner = d.newSandbox(&pod), d.owners[pod.SandboxUID]
	}
	touched := slices.Concat(e.Addresses, pod.Addresses)
	for _, address := range e.Addresses {
		if d.byAddress[address] = slices.DeleteFunc(d.byAddress[address], func(other *entry) bool { return other == e }); len(d.byAddress[address]) == 0 {
			delete(d.byAddress, address)
		}
	}
	e.Pod = pod
	for _, address := range pod.Addresses {
		d.byAddress[address] = append(d.byAddress[address], e)
	}
	if len(pod.Addresses) == 0 {
		delete(d.pods, pod.UID)
		d.Tallies.Release(e.sandbox.tallyKey())
		d.refresh(e)
	}
	for _, address := range touched {
		for _, holder := range d.byAddress[address] {
			d.refresh(holder)
		}
	}
	close(d.changed)
	d.changed = make(chan struct{})
}

// SetRules records what is open for a fence. Nil rules close it.
func (d *Directory) SetRules(fence Fence, rules *v1alpha1.CompiledPolicySpec) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if delete(d.policies, fence); rules != nil {
		d.policies[fence] = allow.New(fence.Namespace, d.clusterDomain, rules)
	}
	for _, e := range d.pods {
		if e.Fence == fence {
			d.refresh(e)
		}
	}
}

func (d *Directory) refresh(e *entry) {
	policy := d.policies[e.Fence]
	if policy == nil || len(e.Addresses) == 0 || e.Ending || e.Waiting || d.shares(e) {
		policy = nothing
	} else if !e.owner.Request.Empty() {
		policy = policy.With(e.owner.Request)
	}
	e.sandbox.setPolicy(policy)
}
