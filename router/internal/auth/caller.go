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
	// grantLifetime is how long a revoked token or role can go on working, while the API server answers.
	grantLifetime = 30 * time.Second
	// refusalLifetime is how long a new role can go on not working.
	refusalLifetime = 2 * time.Second
	cacheSize       = 8192
)

// Access is how far a caller may go with one name.
type Access int

const (
	// NoAccess comes with an error that says what is missing.
	NoAccess Access = iota
	// IfClaimed holds only if the name turns out to be a claimed sandbox.
	IfClaimed
	// Granted holds for a bare sandbox too.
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
	// Name is a Kubernetes user: for a scoped token its minter, for a port-forward none.
	Name string
	// TokenID and OnlyUID are a scoped token's id and the Sandbox that it is bound to.
	TokenID, OnlyUID string
	// OnlyPort, unless 0, is the one port that a scoped token reaches.
	OnlyPort uint16
}

// MayMint is true only of Kubernetes credentials. A scoped token could renew itself
// for ever, and a place on the network would become a secret that works anywhere.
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
