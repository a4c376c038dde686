// Package auth decides who a caller is and which sandboxes they may reach.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

const (
	// grantLifetime is how long a success is cached, and so how long a revoked token or role can keep working while
	// the API server is up.
	grantLifetime = 30 * time.Second
	// refusalLifetime is how long a refusal is cached, and so how long a new role can take to work.
	refusalLifetime = 2 * time.Second
	cacheSize       = 8192
)

// Access is the result of authorising a caller for one sandbox name.
type Access int

const (
	// NoAccess comes with an error that says what is missing.
	NoAccess Access = iota
	// IfClaimed allows the request only if the name turns out to be a claimed sandbox.
	IfClaimed
	// Granted allows the request whether or not the sandbox has a claim.
	Granted
)

// Target is what a caller asks to reach.
type Target struct {
	Namespace, Name string
	// LikelyClaimed only picks which permission is checked first.
	LikelyClaimed bool
}

// Via is a way of being authenticated.
type Via string

// Sandboxes and the audit log see these values.
const (
	ViaToken       Via = "token"
	ViaCertificate Via = "certificate"
	ViaScopedToken Via = "scoped-token"
	ViaPod         Via = "pod"
	ViaGateway     Via = "gateway"
	ViaPortForward Via = "port-forward"
)

// Who describes a caller. It holds no credential.
type Who struct {
	Via Via
	// Name is a Kubernetes user name. For a scoped token it is the user who minted the token, and for a port-forward it
	// is empty.
	Name string
	// TokenID and OnlyUID are a scoped token's id and the Sandbox that it is bound to.
	TokenID, OnlyUID string
	// OnlyPort, unless 0, is the one port that a scoped token reaches.
	OnlyPort uint16
}

// MayMint reports whether the caller may mint scoped tokens, which takes Kubernetes credentials. Otherwise a scoped
// token could renew itself for ever, and a caller known only by its address could get a token that works from anywhere.
func (w Who) MayMint() bool { return w.Via == ViaToken || w.Via == ViaCertificate }

// Caller is an authenticated party. Each kind knows what it may reach.
type Caller interface {
	Who() Who
	Authorize(ctx context.Context, target Target) (Access, error)
}

// identity is a Kubernetes user.
type identity struct {
	Name   string
	UID    string
	Groups []string
	Extra  map[string]authorizationv1.ExtraValue
}

// digest covers every field, since an authoriser may look at any of them.
func (id identity) digest() string {
	encoded, _ := json.Marshal(id) // Strings cannot fail to encode.
	return digest(string(encoded))
}

// digest makes cache keys short, and keeps credentials out of them.
func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return string(sum[:])
}

func unauthenticated(format string, args ...any) error {
	return routerwire.Errorf(routerwire.CodeUnauthenticated, format, args...)
}

func tooMany(what string) error {
	return routerwire.Errorf(routerwire.CodeTooManyRequests, "too many new %s to check at once; try again in a second", what)
}
