package e2b

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// The values of description.State.
const stateRunning, statePaused = "running", "paused"

// noPreviews is the domain reported by a cluster that serves no previews. E2B's SDKs build a port's host name from the
// domain, and would fall back to E2B's own if it were empty.
const noPreviews = "paddock-serves-no-previews.invalid"

// description is a sandbox in every answer that has one.
type description struct {
	SandboxID  string `json:"sandboxID"`
	TemplateID string `json:"templateID"`
	Alias      string `json:"alias"`
	Domain     string `json:"domain"`
	// ClientID is required by E2B's SDKs, which make no use of it.
	ClientID    string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
	// The two tokens are left out of lists.
	EnvdAccessToken    string            `json:"envdAccessToken,omitempty"`
	TrafficAccessToken string            `json:"trafficAccessToken,omitempty"`
	State              string            `json:"state"`
	StartedAt          time.Time         `json:"startedAt"`
	EndAt              time.Time         `json:"endAt"`
	Metadata           map[string]string `json:"metadata,omitempty"`
	size
	VolumeMounts []volumes.Mount `json:"volumeMounts,omitempty"`
	Network      networkInfo     `json:"network"`
	Lifecycle    lifecycle       `json:"lifecycle"`
	Retention    *int64          `json:"pausedRetentionSeconds"`
	// ExpiresAt is when a paused sandbox is deleted, if ever.
	ExpiresAt *time.Time `json:"expiresAt"`
}

// networkInfo is the sandbox's effective network settings. Under a strict policy they are less than the caller asked
// for.
type networkInfo struct {
	AllowPublicTraffic bool     `json:"allowPublicTraffic"`
	MaskRequestHost    string   `json:"maskRequestHost,omitempty"`
	AllowOut           []string `json:"allowOut,omitempty"`
	DenyOut            []string `json:"denyOut,omitempty"`
}

type lifecycle struct {
	AutoResume bool   `json:"autoResume"`
	OnTimeout  string `json:"onTimeout"`
}

func (a *API) describe(s *sandbox) description {
	d := description{
		SandboxID: s.id(), TemplateID: s.Template, Alias: s.Template, Domain: cmp.Or(string(a.previewDomain), noPreviews),
		ClientID: "paddock", EnvdVersion: guestwire.EnvdVersion,
		State: stateRunning, StartedAt: cmp.Or(s.Started, s.CreationTimestamp.UTC()), EndAt: s.End, Metadata: s.Metadata,
		size:      s.Size,
		Lifecycle: lifecycle{s.AutoResume, "kill"}, Retention: s.Retention,
		Network: networkInfo{AllowPublicTraffic: a.previewDomain != "" && s.isPublic(), MaskRequestHost: s.Previews.MaskedHost},
	}
	d.VolumeMounts, _ = volumes.Parse(s.Annotations[api.AnnotationVolumes]) // A claim whose list is wrong gets no sandbox.
	egress := s.egress()
	d.Network.AllowOut, d.Network.DenyOut = inE2BsWords(egress.Allow), inE2BsWords(egress.Deny)
	if s.AutoPause {
		d.Lifecycle.OnTimeout = "pause"
	}
	if s.paused() {
		d.State = statePaused
		if s.Spec.Lifecycle != nil && s.Spec.Lifecycle.ShutdownTime != nil {
			d.ExpiresAt = new(s.Spec.Lifecycle.ShutdownTime.UTC())
		}
	}
	return d
}

// handOver describes a sandbox with the tokens by which a key's holder reaches it.
func (a *API) handOver(ctx context.Context, s *sandbox, key *v1alpha1.SandboxKey) (description, error) {
	d := a.describe(s)
	secret, err := a.issuer.LastingSecret(ctx)
	d.EnvdAccessToken, d.TrafficAccessToken = accessToken.of(secret, key, s.id()), trafficToken.of(secret, key, s.id())
	return d, err
}

func (a *API) replyWith(c *call, status int, s *sandbox) error {
	d, err := a.handOver(c.Context(), s, c.key)
	if err != nil {
		return err
	}
	return c.reply(status, d)
}

func (a *API) get(c *call) error {
	s, err := a.find(c)
	if err != nil {
		return err
	}
	return a.replyWith(c, http.StatusOK, s)
}
