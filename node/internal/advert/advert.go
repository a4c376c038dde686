// Package advert publishes this node's advert: a Lease that says how to reach the agent and which snapshots the node
// can restore. The controller answers with the certificate that the agent uses to prove its node's name.
package advert

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/nodecert"
	"github.com/paddock-sandbox/paddock/internal/wire/sleepwire"
)

// refreshInterval is how soon a new runsc is noticed. A pass that finds no change makes no request.
const refreshInterval = 5 * time.Second

// ErrUncertified means that the controller has not answered the advert yet.
var ErrUncertified = errors.New("the controller has not given this node's agent its certificate; check that the controller is running")

// Credentials are what the agent needs for TLS with guests and other agents.
type Credentials struct {
	Certificate tls.Certificate
	Authority   *x509.CertPool
}

// Publisher keeps one node's advert up to date.
type Publisher struct {
	// Namespace is the release's.
	Node, Namespace string
	Address         netip.Addr
	StateDir        string
	// Runtime returns what the node can restore now, and the digests of the versions of runsc that it keeps.
	Runtime func() (v1alpha1.RestoreRuntime, []string)

	cached      client.Client
	live        client.Reader
	key         nodeKey
	credentials atomic.Pointer[Credentials]
}

// nodeKey is kept on the node, so that a restarted agent can work while the controller is down.
type nodeKey struct {
	// NodeUID keeps nodes that were made from one disk image from sharing a key.
	NodeUID types.UID          `json:"nodeUID"`
	Private ed25519.PrivateKey `json:"private"`
}

// Register adds the publisher to a manager whose cache holds no Lease but this node's advert.
func (p *Publisher) Register(mgr manager.Manager) error {
	p.cached, p.live = mgr.GetClient(), mgr.GetAPIReader()
	first := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		queue.Add(reconcile.Request{NamespacedName: p.keyOf(p.Node)})
		return nil
	})
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 15*time.Second)
	return builder.ControllerManagedBy(mgr).Named("advert").WithOptions(controller.Options{RateLimiter: backoff}).
		For(&coordinationv1.Lease{}).WatchesRawSource(first).Complete(reconcile.Func(p.publish))
}

// Credentials returns the latest that the controller has given, or ErrUncertified.
func (p *Publisher) Credentials() (*Credentials, error) {
	if credentials := p.credentials.Load(); credentials != nil {
		return credentials, nil
	}
	return nil, ErrUncertified
}

// AddressOf returns where another node's agent serves snapshots. The error is fs.ErrNotExist if that node is gone.
func (p *Publisher) AddressOf(ctx context.Context, node string) (netip.AddrPort, error) {
	var lease coordinationv1.Lease
	if err := p.live.Get(ctx, p.keyOf(node), &lease); client.IgnoreNotFound(err) != nil {
		return netip.AddrPort{}, err
	}
	_, advert, _ := sleepwire.ReadAdvert(&lease)
	if address, err := netip.ParseAddr(advert.Address); err == nil {
		return netip.AddrPortFrom(address, sleepwire.PeerPort), nil
	}
	if err := p.live.Get(ctx, client.ObjectKey{Name: node}, &corev1.Node{}); apierrors.IsNotFound(err) {
		return netip.AddrPort{}, fs.ErrNotExist
	}
	return netip.AddrPort{}, errors.New("its agent has not said where it is; check that its paddock-node pod is running")
}

func (p *Publisher) keyOf(node string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.Namespace, Name: sleepwire.AdvertName(node)}
}

func (p *Publisher) publish(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var lease coordinationv1.Lease
	if err := p.cached.Get(ctx, request.NamespacedName, &lease); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	// A Lease that has gone may have gone with its Node, which then has a new UID.
	if p.key.NodeUID == "" || lease.UID == "" {
		if err := p.loadKey(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	p.takeCertificate(&lease)
	before := lease.DeepCopy()
	advert := sleepwire.Advert{WaitingPods: true, Address: p.Address.String(), PublicKey: p.key.Private.Public().(ed25519.PublicKey)}
	advert.Runtime, advert.KeptRunsc = p.Runtime()
	text, _ := json.Marshal(advert)
	lease.Namespace, lease.Name, lease.Spec.HolderIdentity = request.Namespace, request.Name, &p.Node
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: p.Node, UID: p.key.NodeUID}}
	metav1.SetMetaDataLabel(&lease.ObjectMeta, sleepwire.LabelNode, sleepwire.NodeLabel(p.Node))
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, sleepwire.AnnotationAdvert, string(text))
	var err error
	if lease.UID == "" {
		err = client.IgnoreAlreadyExists(p.cached.Create(ctx, &lease))
	} else if !equality.Semantic.DeepEqual(before, &lease) {
		err = p.cached.Update(ctx, &lease)
	}
	if err != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: refreshInterval}, nil
}

func (p *Publisher) loadKey(ctx context.Context) error {
	var node corev1.Node
	if err := p.live.Get(ctx, client.ObjectKey{Name: p.Node}, &node); err != nil {
		return err
	}
	file := sleepwire.File[nodeKey](filepath.Join(p.StateDir, "key.json"))
	key, err := file.Read()
	if err != nil || key.NodeUID != node.UID || len(key.Private) != ed25519.PrivateKeySize {
		key.NodeUID = node.UID
		if _, key.Private, err = ed25519.GenerateKey(nil); err == nil {
			err = file.Write(key)
		}
		if err != nil {
			return fmt.Errorf("make the node's key: %w", err)
		}
	}
	p.key = key
	return nil
}

// takeCertificate passes over a certificate for an earlier key, which the controller is about to replace.
func (p *Publisher) takeCertificate(lease *coordinationv1.Lease) {
	certificate, err := nodecert.Pair(lease.Annotations[sleepwire.AnnotationCertificate], p.key.Private)
	if authority := x509.NewCertPool(); err == nil &&
		authority.AppendCertsFromPEM([]byte(lease.Annotations[sleepwire.AnnotationAuthority])) {
		p.credentials.Store(&Credentials{certificate, authority})
	}
}
