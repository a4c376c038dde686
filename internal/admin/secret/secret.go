// Package secret manages the Secrets that sandboxes use through egress.
package secret

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/wire/egresssecret"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// Draft is a secret as a user has described it.
type Draft struct {
	Namespace, Name string
	Value           []byte
	Hosts, Headers  []string
}

// Create validates a secret and stores it. It returns the secret as egress will parse it.
func Create(ctx context.Context, kube client.Client, draft Draft) (egresssecret.Secret, error) {
	object := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: draft.Namespace, Name: draft.Name, Labels: map[string]string{api.LabelSecret: "true"}}}
	parsed, err := draft.fill(object)
	if err = cmp.Or(egresswire.CheckSecretName(draft.Name), err); err == nil {
		err = kube.Create(ctx, object)
	}
	if apierrors.IsAlreadyExists(err) {
		err = fmt.Errorf("%w; add --replace to give it a new value", err)
	}
	return parsed, err
}

// Replace gives an existing secret a new value. The secret keeps its hosts and its headers unless the draft sets them.
func Replace(ctx context.Context, kube client.Client, draft Draft) (egresssecret.Secret, error) {
	object, err := get(ctx, kube, client.ObjectKey{Namespace: draft.Namespace, Name: draft.Name})
	if err != nil {
		return egresssecret.Secret{}, err
	}
	parsed, err := draft.fill(object)
	if err == nil {
		err = kube.Update(ctx, object)
	}
	return parsed, err
}

func (d Draft) fill(object *corev1.Secret) (egresssecret.Secret, error) {
	for key, list := range map[string][]string{api.AnnotationSecretHosts: d.Hosts, api.AnnotationSecretHeaders: d.Headers} {
		if len(list) > 0 {
			metav1.SetMetaDataAnnotation(&object.ObjectMeta, key, strings.Join(list, ","))
		}
	}
	object.Data = map[string][]byte{egresssecret.ValueKey: d.Value}
	parsed, err := egresssecret.Parse(object)
	if err != nil {
		err = fmt.Errorf("the secret cannot be used: %w", err)
	}
	return parsed, err
}

// Delete deletes a secret. It refuses a Secret that lacks api.LabelSecret, because that one is not meant for sandboxes.
func Delete(ctx context.Context, kube client.Client, key client.ObjectKey) error {
	old, err := get(ctx, kube, key)
	if err != nil {
		return err
	}
	return kube.Delete(ctx, old, client.Preconditions{UID: &old.UID})
}

func get(ctx context.Context, kube client.Client, key client.ObjectKey) (*corev1.Secret, error) {
	var secret corev1.Secret
	if err := kube.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w; see `paddock secret list -n %s`", err, key.Namespace)
	} else if err != nil {
		return nil, err
	}
	if secret.Labels[api.LabelSecret] != "true" {
		return nil, fmt.Errorf("the Secret %s lacks the label %s=true, so it may be something else's; choose another name, or use kubectl", key, api.LabelSecret)
	}
	return &secret, nil
}

// GrantCommand returns the kubectl command that does the same as Grant, for someone else to run.
func GrantCommand(namespace, releaseNamespace string) string {
	return fmt.Sprintf("kubectl -n %s create rolebinding %s --clusterrole %[2]s --serviceaccount %s:%s",
		namespace, egresssecret.ReaderRole, releaseNamespace, egresssecret.ReaderAccount)
}

// Grant lets egress read a namespace's Secrets, and reports whether it could not before.
func Grant(ctx context.Context, kube client.Client, namespace, releaseNamespace string) (bool, error) {
	err := kube.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: egresssecret.ReaderRole},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: egresssecret.ReaderRole},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: releaseNamespace, Name: egresssecret.ReaderAccount}},
	})
	return err == nil, client.IgnoreAlreadyExists(err)
}

// Use is one reference to a secret in a policy's domain rule.
type Use struct {
	Namespace, Policy string
	Domain            v1alpha1.DomainRule
	Secret            v1alpha1.SecretRule
	OnRequest         bool
}

// Uses lists every reference to a secret in the policies.
func Uses(policies []v1alpha1.SandboxPolicy) []Use {
	var uses []Use
	for _, policy := range policies {
		egress := policy.Spec.Egress
		for i, domain := range slices.Concat(egress.Domains, egress.OnRequest.Domains) {
			for _, secret := range domain.Secrets {
				uses = append(uses, Use{policy.Namespace, policy.Name, domain, secret, i >= len(egress.Domains)})
			}
		}
	}
	return uses
}
