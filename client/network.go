package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Network is one sandbox's own network settings. They outlast restarts, sleep and forks.
//
// An entry is a host name, a wildcard such as *.example.com, an address, a range, or * for every host outside the
// cluster. An entry that names a host counts before * does, and between equals Allow wins. Each list may have 128.
type Network struct {
	// Allow asks for hosts that the sandbox's SandboxPolicy offers on request, on the ports that it gives them.
	Allow []string `json:"allow,omitempty"`
	// Deny gives up hosts that the policy allows. Services stay open.
	Deny []string `json:"deny,omitempty"`
	// Secrets asks for secrets that the policy offers on request, and so for their hosts. Commands get
	// placeholders for them, which egress replaces on the way to those hosts.
	Secrets []string `json:"secrets,omitempty"`
	// Headers asks for secrets too, and has egress send them although a request has no placeholder.
	Headers []SecretHeader `json:"headers,omitempty"`
}

// SecretHeader is a header that egress sets on each HTTPS request to a host.
type SecretHeader struct {
	// Host is a name or a wildcard.
	Host string `json:"host"`
	// Name is the header's, such as Authorization.
	Name string `json:"name"`
	// Scheme, such as Bearer, comes before the secret's value if it is set.
	Scheme string `json:"scheme,omitempty"`
	// Secret names the secret.
	Secret string `json:"secret"`
}

func (n Network) request() (egresswire.Request, error) {
	request := egresswire.Request{Allow: n.Allow, Deny: n.Deny, Secrets: n.Secrets}
	for _, header := range n.Headers {
		request.Headers = append(request.Headers, egresswire.SecretHeader(header))
	}
	return request.Canonical()
}

// NetworkError says that a sandbox's network settings were refused. It keeps those that it had.
type NetworkError struct {
	// Message has the cause and the fix.
	Message string
}

func (e *NetworkError) Error() string { return e.Message }

// Network returns the settings that are in force.
func (s *Sandbox) Network(ctx context.Context) (Network, error) {
	sandbox, err := s.object(ctx)
	if err != nil {
		return Network{}, err
	}
	var network Network
	request, err := egresswire.ParseRequest(sandbox.Annotations[api.AnnotationNetwork])
	_ = json.Unmarshal([]byte(request.String()), &network) // The two have the same JSON.
	return network, err
}

// SetNetwork replaces the sandbox's network settings, and waits until they are in force. It wakes nothing.
// If the policy does not offer an entry, nothing changes and the error is a *NetworkError.
func (s *Sandbox) SetNetwork(ctx context.Context, network Network) error {
	return s.editNetwork(ctx, func(Network) Network { return network })
}

// Allow adds entries to the sandbox's Network.Allow, as SetNetwork would. Unlike Client.Allow, it takes only the client role.
func (s *Sandbox) Allow(ctx context.Context, hosts ...string) error {
	return s.editNetwork(ctx, func(now Network) Network {
		now.Allow = slices.Concat(now.Allow, hosts)
		return now
	})
}

// errOvertaken means that someone else changed the settings at the same time.
var errOvertaken = errors.New("someone else keeps changing them")

func (s *Sandbox) editNetwork(ctx context.Context, edit func(Network) Network) error {
	if s.claim == "" {
		return fmt.Errorf("sandbox %s has no claim; set the annotation %s on the Sandbox itself", s.name, api.AnnotationNetwork)
	}
	ctx, cancel := withDefaultDeadline(ctx)
	defer cancel()
	overtaken := func(err error) bool { return errors.Is(err, errOvertaken) || apierrors.IsConflict(err) }
	if err := retryEdit(overtaken, func() error { return s.tryNetworkEdit(ctx, edit) }); err != nil {
		return fmt.Errorf("change the network settings of sandbox %s: %w", s.displayName(), err)
	}
	return nil
}

func (s *Sandbox) tryNetworkEdit(ctx context.Context, edit func(Network) Network) error {
	// An edit that is still on its way must land first, or this one would undo it.
	claim, err := s.untilNetworkAnswered(ctx)
	if err != nil {
		return err
	}
	before, err := s.Network(ctx)
	if err != nil {
		return err
	}
	request, err := edit(before).request()
	if err != nil {
		return &NetworkError{Message: err.Error()}
	}
	if err := s.askForNetwork(ctx, claim, request); err != nil {
		return err
	}
	if claim, err = s.untilNetworkAnswered(ctx); err != nil {
		return err
	}
	if claim.Annotations[api.AnnotationNetwork] != request.String() {
		return errOvertaken
	}
	answer := sandboxstate.Condition(claim.Status.Conditions, api.ConditionNetworkApplied)
	if answer.Status == metav1.ConditionTrue {
		return nil
	}
	// A refused request that stayed on the claim would take effect, unasked, once the policy offered it.
	inForce, _ := before.request() // It has been checked.
	if err := s.askForNetwork(ctx, claim, inForce); err != nil {
		return err
	}
	return &NetworkError{Message: strings.TrimPrefix(answer.Message, egresswire.AnswerPrefix(request.String()))}
}

// askForNetwork fails with a conflict if the claim has changed since it was read.
func (s *Sandbox) askForNetwork(ctx context.Context, claim *extensions.SandboxClaim, request egresswire.Request) error {
	// The text is ASCII, which Go and JSON quote alike.
	patch := fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"annotations":{%q:%q}}}`, claim.ResourceVersion, api.AnnotationNetwork, request.String())
	err := s.client.claims.patch(ctx, s.namespace, s.claim, patch)
	if apierrors.IsNotFound(err) {
		return ErrGone
	}
	return err
}

// untilNetworkAnswered returns the claim once the controller has answered the request that is on it, if there is one.
func (s *Sandbox) untilNetworkAnswered(ctx context.Context) (*extensions.SandboxClaim, error) {
	claim, err := s.client.claims.get(ctx, s.namespace, s.claim)
	answered := func(now *extensions.SandboxClaim) (bool, error) {
		if claim = now; claim.UID != s.uid || api.PhaseOf(claim.Status.Conditions) == api.PhaseExpired {
			return false, ErrGone
		}
		text, asks := claim.Annotations[api.AnnotationNetwork]
		return !asks || strings.HasPrefix(sandboxstate.Condition(claim.Status.Conditions, api.ConditionNetworkApplied).Message, egresswire.AnswerPrefix(text)), nil
	}
	var done bool
	if err == nil {
		done, err = answered(claim)
	}
	if err == nil && !done {
		err = s.client.claims.follow(ctx, s.namespace, s.claim, claim.ResourceVersion, answered)
	}
	if apierrors.IsNotFound(err) || errors.Is(err, errDeleted) {
		return nil, ErrGone
	}
	return claim, err
}
