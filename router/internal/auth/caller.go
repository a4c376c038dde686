// Package auth decides who a caller is and which sandboxes they may reach.
package auth

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/paddock-sandbox/paddock/internal/routerwire"
)

const (
	// grantLifetime is how long a revoked token or role can go on working.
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

// Caller is an authenticated party. Each kind knows what it may reach.
type Caller interface {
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
