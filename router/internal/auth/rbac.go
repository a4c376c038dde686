package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/memo"
)

var errDenied = errors.New("denied")

// rbac asks the API server what users may do.
type rbac struct {
	cluster kubernetes.Interface
	grants  *memo.Cache[struct{}]
	// questions rate limits new access reviews for each party (see partyOf). Renewing a cached grant is not limited.
	questions *memo.Limiter
}

func newRBAC(cluster kubernetes.Interface) *rbac {
	return &rbac{cluster, memo.NewLastingCache[struct{}](2*cacheSize, memo.Grace), memo.NewLimiter(100, 1000)}
}

func (r *rbac) user(id identity, via Via) Caller { return &user{id, via, id.digest(), r} }

// user is a caller with a Kubernetes identity, however it was proved.
type user struct {
	identity
	via  Via
	key  string
	rbac *rbac
}

func (u *user) Who() Who { return Who{Via: u.via, Name: u.Name} }

// Authorize looks only at the caller's roles, so a refusal reveals nothing about the sandbox.
func (u *user) Authorize(ctx context.Context, target Target) (Access, error) {
	// One review of the right to create claims covers the whole namespace, so a new claim needs no review of its own.
	order := [2]Access{Granted, IfClaimed}
	// If only the wider right is cached, check that first. The other check would wait for an API server that may be
	// down.
	knows := func(access Access) bool { return u.rbac.grants.Knows(u.grantKey(permission(access, target))) }
	if target.LikelyClaimed && (knows(IfClaimed) || !knows(Granted)) {
		order = [2]Access{IfClaimed, Granted}
	}
	for _, access := range order {
		switch err := u.may(ctx, permission(access, target)); {
		case err == nil:
			return access, nil
		case !errors.Is(err, errDenied):
			return NoAccess, err
		}
	}
	return NoAccess, routerwire.Errorf(routerwire.CodeForbidden,
		"%s may not reach sandbox %s in namespace %s: "+
			"that needs the permission create on sandboxes/proxy or, for a claimed sandbox, on sandboxclaims",
		u.Name, target.Name, target.Namespace)
}

// MayBuild refuses a caller who has sent no Kubernetes credentials, or may not create SandboxBuilds in a namespace.
func MayBuild(ctx context.Context, caller Caller, namespace string) error {
	err := errDenied
	if u, ok := caller.(*user); ok && u.Who().MayMint() {
		err = u.may(ctx, authorizationv1.ResourceAttributes{
			Verb: "create", Group: v1alpha1.GroupVersion.Group, Resource: "sandboxbuilds", Namespace: namespace,
		})
	}
	if errors.Is(err, errDenied) {
		return routerwire.Errorf(routerwire.CodeForbidden,
			"building in namespace %s needs Kubernetes credentials that may create sandboxbuilds there", namespace)
	}
	return err
}

func permission(access Access, target Target) authorizationv1.ResourceAttributes {
	if access == IfClaimed {
		return authorizationv1.ResourceAttributes{
			Verb: "create", Group: extensions.GroupVersion.Group, Resource: "sandboxclaims", Namespace: target.Namespace,
		}
	}
	return authorizationv1.ResourceAttributes{
		Verb: "create", Group: agents.GroupVersion.Group, Resource: "sandboxes", Subresource: "proxy",
		Namespace: target.Namespace, Name: target.Name,
	}
}

func (u *user) grantKey(action authorizationv1.ResourceAttributes) string {
	return u.key + action.Resource + "/" + action.Namespace + "/" + action.Name
}

func (u *user) may(ctx context.Context, action authorizationv1.ResourceAttributes) error {
	_, err := u.rbac.grants.Get(ctx, u.grantKey(action), func(ctx context.Context, known bool) (struct{}, time.Duration, error) {
		if !known && !u.rbac.questions.Allow(partyOf(u.Name)) {
			return struct{}{}, 0, tooMany("permissions")
		}
		lifetime, err := u.review(ctx, action)
		return struct{}{}, lifetime, err
	})
	return err
}

// partyOf returns a user's key for rate limits. A namespace's service accounts share one, since a tenant can create any
// number of them.
func partyOf(user string) string {
	if strings.HasPrefix(user, "system:serviceaccount:") {
		return user[:strings.LastIndexByte(user, ':')]
	}
	return user
}

func (u *user) review(ctx context.Context, action authorizationv1.ResourceAttributes) (time.Duration, error) {
	review, err := u.rbac.cluster.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: u.Name, UID: u.UID, Groups: u.Groups, Extra: u.Extra, ResourceAttributes: &action,
		},
	}, metav1.CreateOptions{})
	switch {
	case err != nil:
		return 0, fmt.Errorf("review the access of %s: %w", u.Name, err)
	case !review.Status.Allowed:
		return refusalLifetime, errDenied
	}
	return grantLifetime, nil
}
