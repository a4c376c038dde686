package auth

import (
	"context"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// ServiceAccountUser is the user name that Kubernetes gives a service account.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// gateway is a trusted pod that authenticates its own callers. Its RBAC roles are ignored, because everyone behind it
// would otherwise get them.
type gateway struct {
	name   string
	labels NamespaceLabels
}

func (g gateway) Who() Who { return Who{Via: ViaGateway, Name: g.name} }

func (g gateway) Authorize(_ context.Context, target Target) (Access, error) {
	if g.labels(target.Namespace)[api.LabelRouterTrustedGateway] != "true" {
		return NoAccess, routerwire.Errorf(routerwire.CodeForbidden,
			"namespace %s does not admit gateways: it needs the label %s=true", target.Namespace, api.LabelRouterTrustedGateway)
	}
	return Granted, nil
}
