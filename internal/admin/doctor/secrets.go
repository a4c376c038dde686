package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/admin/secret"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
)

func (e *exam) checkSecrets(ctx context.Context) (string, error) {
	if everywhere, err := e.egressMayRead(ctx, "", ""); err != nil {
		return "", err
	} else if everywhere {
		e.add(Failed, "Egress may read the Secrets of every namespace.",
			"Delete the ClusterRoleBinding that lets it, and bind "+egresssecret.ReaderRole+" only in the namespaces whose sandboxes use secrets.")
	}
	var policies v1alpha1.SandboxPolicyList
	if err := e.Kube.List(ctx, &policies); err != nil {
		return "", err
	}
	uses := secret.Uses(policies.Items)
	for _, use := range uses {
		why, fix, err := e.whyUnusable(ctx, use)
		if err != nil {
			return "", err
		} else if why != "" {
			e.add(Warning, fmt.Sprintf("The SandboxPolicy %s/%s lists the secret %s for %s, and %s.", use.Namespace, use.Policy, use.Secret.Name, use.Domain.Name, why), fix)
		}
	}
	return fmt.Sprintf("Egress has no right to every namespace's Secrets, and can use the %d that policies list.", len(uses)), nil
}

func (e *exam) whyUnusable(ctx context.Context, use secret.Use) (why, fix string, err error) {
	var object corev1.Secret
	if err := e.Kube.Get(ctx, client.ObjectKey{Namespace: use.Namespace, Name: use.Secret.Name}, &object); apierrors.IsNotFound(err) {
		return "it does not exist", fmt.Sprintf("Remove it from the policy, or run: paddock secret create -n %s %s --host '%s'", use.Namespace, use.Secret.Name, use.Domain.Name), nil
	} else if err != nil {
		return "", "", err
	}
	parsed, err := egresssecret.Parse(&object)
	if err != nil {
		return err.Error(), "Correct the Secret.", nil
	}
	ports, name := use.Domain.Ports, strings.ToLower(strings.TrimSuffix(use.Domain.Name, "."))
	if len(ports) == 0 {
		ports = []v1alpha1.Port{443}
	}
	if !slices.ContainsFunc(ports, func(port v1alpha1.Port) bool { return parsed.GoesTo(name, uint16(port)) }) {
		return "the Secret does not name that host", "If it may go there, add the host to its annotation " + api.AnnotationSecretHosts + ". If not, find out who listed it.", nil
	}
	if granted, err := e.egressMayRead(ctx, use.Namespace, use.Secret.Name); err != nil || granted {
		return "", "", err
	}
	return "egress may not read it", secret.GrantCommand(use.Namespace, e.Router.Namespace), nil
}

func (e *exam) egressMayRead(ctx context.Context, namespace, name string) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + e.Router.Namespace + ":" + egresssecret.ReaderAccount,
		Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + e.Router.Namespace},
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Resource: "secrets", Name: name},
	}}
	err := e.Kube.Create(ctx, review)
	return review.Status.Allowed, err
}
