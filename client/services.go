package client

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// serviceNamed returns the Service that a host name stands for, or nil if it is a domain outside the cluster.
// As a domain, such a name would never work: its address is private, and sandboxes don't use the proxy for it.
func (c *Client) serviceNamed(ctx context.Context, host string) (*v1alpha1.ServiceRule, error) {
	service, err := parseServiceName(host, c.clusterDomain(ctx))
	if err != nil {
		return nil, err
	}
	// A caller who may not read Services learns of a missing one from the policy's status.
	if service != nil {
		if _, err := c.services.get(ctx, service.Namespace, service.Name); apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("there is no Service %s in namespace %s; create it first", service.Name, service.Namespace)
		}
	} else if name, namespace, _ := strings.Cut(strings.ToLower(host), "."); namespace != "" && !strings.Contains(namespace, ".") {
		if _, err := c.services.get(ctx, namespace, name); err == nil {
			return nil, fmt.Errorf("that is a domain, and also a Service's short name; write %s.svc for the Service, or %[1]s. for the domain", host)
		}
	}
	return service, nil
}

// parseServiceName takes NAME.NAMESPACE.svc, with or without the cluster's domain. It returns nil for a name outside the cluster.
func parseServiceName(host, clusterDomain string) (*v1alpha1.ServiceRule, error) {
	name, inCluster := strings.CutSuffix(strings.ToLower(strings.TrimSuffix(host, ".")), "."+clusterDomain)
	name, isService := strings.CutSuffix(name, ".svc")
	if !inCluster && !isService {
		return nil, nil
	}
	parts := strings.Split(name, ".")
	if !isService || len(parts) != 2 || parts[0] == "" || parts[1] == "" || strings.ContainsAny(name, "*:/") {
		return nil, fmt.Errorf("a name in the cluster must be that of one Service, which covers its pods: write NAME.NAMESPACE.svc.%s", clusterDomain)
	}
	return &v1alpha1.ServiceRule{Name: parts[0], Namespace: parts[1]}, nil
}
