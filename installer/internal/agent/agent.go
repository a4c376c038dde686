//go:build linux

// Package agent is the installer's pod. It decides when its node's gVisor changes, and tells the cluster.
package agent

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/installer/internal/containerd"
	"github.com/paddock-sandbox/paddock/installer/internal/host"
	"github.com/paddock-sandbox/paddock/internal/kube/scheme"
)

const (
	// restInterval is how soon a config that something else has rewritten is noticed.
	restInterval = time.Minute
	busyInterval = 5 * time.Second
)

// Options are the installer's flags.
type Options struct {
	Node, Namespace string
	// Selector says which nodes should have gVisor.
	Selector    labels.Selector
	MemorySleep bool
	// Payload is the folder that holds the programs to install.
	Payload      string
	RunscFlags   map[string]string
	RunscRoot    string
	ProofTimeout time.Duration
	Settings     containerd.Settings
}

// Agent looks after one node.
type Agent struct {
	Options
	kube   client.WithWatch
	onHost func(context.Context, host.Request) (host.State, error)

	// version is the payload's, once that is on the node.
	version string
	// These say why a change was rolled back. This pod does not try it again, since each try may restart containerd twice.
	failure, removalFailure error
	// undoFailure is why the rollback that was tried at lastUndo failed.
	undoFailure         error
	lastUndo, lastPrune time.Time
	ready               atomic.Bool
}

// New returns an Agent that takes its steps on the node through onHost.
func New(config *rest.Config, options Options, onHost func(context.Context, host.Request) (host.State, error)) (*Agent, error) {
	kube, err := client.NewWithWatch(config, client.Options{Scheme: scheme.New()})
	return &Agent{Options: options, kube: kube, onHost: onHost}, err
}

// Ready reports whether the node has the gVisor that this pod brings. A rollout stops at the first pod that is not.
func (a *Agent) Ready() bool { return a.ready.Load() }

// Run makes passes until ctx ends.
func (a *Agent) Run(ctx context.Context) {
	for ctx.Err() == nil {
		node := &corev1.Node{}
		err := a.kube.Get(ctx, client.ObjectKey{Name: a.Node}, node)
		if err == nil {
			err = a.pass(ctx, node)
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("the node is not as it should be; will look again", "reason", err)
		}
		if err != nil {
			sleep(ctx, busyInterval)
		} else {
			a.rest(ctx, node)
		}
	}
}

func (a *Agent) wanted(node *corev1.Node) bool { return a.Selector.Matches(labels.Set(node.Labels)) }

// rest returns when the node enters or leaves the selection, or after restInterval.
func (a *Agent) rest(ctx context.Context, node *corev1.Node) {
	ctx, cancel := context.WithTimeout(ctx, restInterval)
	defer cancel()
	changes, err := a.kube.Watch(ctx, &corev1.NodeList{}, client.MatchingFields{metav1.ObjectNameField: a.Node})
	if err == nil {
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if now, ok := change.Object.(*corev1.Node); ok && a.wanted(now) != a.wanted(node) {
				return
			}
		}
	}
	<-ctx.Done()
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
