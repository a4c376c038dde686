package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// application holds the fields of an Argo CD Application that give its destination and its status.
type application struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Destination struct{ Server, Name, Namespace string }
	}
	Status struct {
		Sync, Health   struct{ Status string }
		OperationState struct{ Phase string }
	}
}

func (e *exam) checkArgoCD(ctx context.Context) (string, error) {
	applications, served, err := listForeign[application](ctx, e.Kube, "argoproj.io/v1alpha1", "Application")
	if !served {
		return "Argo CD is not in this cluster.", nil
	}
	ours := 0
	for _, app := range applications {
		to := app.Spec.Destination
		here := to.Name == "in-cluster" || strings.HasPrefix(to.Server, "https://kubernetes.default.svc")
		if !here || app.Labels[api.LabelTenant] == "" && to.Namespace != e.Router.Namespace {
			continue
		}
		ours++
		sync, health := cmp.Or(app.Status.Sync.Status, "Unknown"), cmp.Or(app.Status.Health.Status, "Unknown")
		message, fix := fmt.Sprintf("The Application %s is %s and %s.", nameOf(&app), sync, health), "See: argocd app get "+nameOf(&app)
		switch {
		case sync == "Synced" && health == "Healthy":
		case sync == "Synced" && health == "Progressing", app.Status.OperationState.Phase == "Running":
			e.add(Warning, message, fix)
		default:
			e.add(Failed, message, fix)
		}
	}
	return fmt.Sprintf("Applications of Paddock and its tenants that are Synced and Healthy: %d of %[1]d.", ours), err
}
