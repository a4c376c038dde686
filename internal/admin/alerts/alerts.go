// Package alerts lists SandboxAlerts and ends the quarantines that they cause, for the CLI and the console.
package alerts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
)

// ErrOverdue means that a sandbox is past its shutdownTime, so that only its quarantine keeps it from being deleted.
var ErrOverdue = errors.New("its shutdownTime has passed, so a release would destroy it and its files")

// List returns, oldest first, the alerts of the named claims or Sandboxes, or all alerts if there are no names.
func List(ctx context.Context, kube kubeclient.Reader, namespace string, names ...string) ([]v1alpha1.SandboxAlert, error) {
	var list v1alpha1.SandboxAlertList
	if err := kube.List(ctx, &list, kubeclient.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("list the alerts: %w", err)
	}
	alerts := []v1alpha1.SandboxAlert{}
	for _, alert := range list.Items {
		if len(names) == 0 || slices.Contains(names, alert.Spec.SandboxName) || slices.Contains(names, alert.Status.ClaimName) {
			alerts = append(alerts, alert)
		}
	}
	slices.SortFunc(alerts, func(a, b v1alpha1.SandboxAlert) int { return a.Spec.Time.Compare(b.Spec.Time.Time) })
	return alerts, nil
}

// Release ends the quarantine of a claim or Sandbox. Unless force is set, it returns ErrOverdue instead if the sandbox
// is past its shutdownTime.
func Release(ctx context.Context, kube kubeclient.Client, sdk *client.Client, namespace, name string, force bool) error {
	alerts, err := List(ctx, kube, namespace, name)
	if err != nil {
		return err
	}
	if alerts = slices.DeleteFunc(alerts, func(a v1alpha1.SandboxAlert) bool { return !a.Quarantines() }); len(alerts) == 0 {
		return fmt.Errorf("no alert holds %s in quarantine; see `paddock alerts -n %s`", name, namespace)
	}
	if !force {
		if err := refuseIfOverdue(ctx, sdk, namespace, alerts); err != nil {
			return err
		}
	}
	for i := range alerts {
		err := kube.Patch(ctx, &alerts[i], kubeclient.RawPatch(types.MergePatchType, []byte(`{"released":true}`)))
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("only an operator can end a quarantine: %w", err)
		} else if kubeclient.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// refuseIfOverdue checks the sandbox of every alert, because some alerts may belong to an earlier claim that had the
// same name.
func refuseIfOverdue(ctx context.Context, sdk *client.Client, namespace string, alerts []v1alpha1.SandboxAlert) error {
	infos, err := sdk.List(ctx, client.ListOptions{Namespace: namespace})
	for _, info := range infos {
		held := slices.ContainsFunc(alerts, func(a v1alpha1.SandboxAlert) bool { return a.Spec.SandboxName == info.Sandbox })
		if held && !info.Expires.IsZero() && time.Until(info.Expires) <= 0 {
			return fmt.Errorf("sandbox %s: %w", info.Name, ErrOverdue)
		}
	}
	return err
}

// Response returns one word for how an alert was handled, such as Quarantine, Released or Pending.
func Response(alert *v1alpha1.SandboxAlert) string {
	if alert.Released {
		return "Released"
	}
	return cmp.Or(string(alert.Status.Response), "Pending")
}

// Detail returns the most informative of an alert's fields. The sandbox controls the text, so it is untrusted.
func Detail(alert *v1alpha1.SandboxAlert) string {
	fields := alert.Spec.Fields
	return cmp.Or(fields["fd.name"], fields["fd.sip"], fields["syscall.name"], fields["proc.cmdline"])
}

// SandboxName returns the name by which users know an alert's sandbox, which is the claim's if it had one.
func SandboxName(alert *v1alpha1.SandboxAlert) string {
	return cmp.Or(alert.Status.ClaimName, alert.Spec.SandboxName)
}
