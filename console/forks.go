package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/agents"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

type family struct {
	// SourceName is empty unless the sandbox is a fork. Source is nil if the sandbox that it came from has been deleted.
	SourceName string
	Source     *relative
	Forks      []relative
	Paging     paging
}

// relative is a sandbox's source or one of its forks, under the name that users know it by.
type relative struct {
	entry
	Name string
}

func relativeOf(sandbox *agents.Sandbox) relative {
	if claim := ownership.Claim(sandbox); claim != nil {
		return relative{bareEntry(sandbox), claim.Name}
	}
	return relative{bareEntry(sandbox), sandbox.Name}
}

func (r relative) Path() string { return sandboxPath(r.GetNamespace(), r.Name) }

func (c *Console) forksTab(ctx context.Context, r *http.Request, t target) (any, error) {
	f := family{SourceName: t.sandbox.Annotations[api.AnnotationForkedFrom]}
	if f.SourceName != "" {
		var source agents.Sandbox
		if err := c.kube.Get(ctx, kubeclient.ObjectKey{Namespace: t.GetNamespace(), Name: f.SourceName}, &source); kubeclient.IgnoreNotFound(err) != nil {
			return nil, err
		} else if err == nil && string(source.UID) == t.sandbox.Labels[api.LabelForkedFromUID] {
			f.Source = new(relativeOf(&source))
		}
	}
	var forks agents.SandboxList
	err := c.kube.List(ctx, &forks, kubeclient.InNamespace(t.GetNamespace()), kubeclient.MatchingLabels{api.LabelForkedFromUID: string(t.sandbox.UID)})
	if err != nil {
		return nil, err
	}
	for i := range forks.Items {
		f.Forks = append(f.Forks, relativeOf(&forks.Items[i]))
	}
	slices.SortFunc(f.Forks, func(a, b relative) int { return cmp.Or(b.Created().Compare(a.Created()), cmp.Compare(a.Name, b.Name)) })
	f.Forks, f.Paging = pageOf(r, f.Forks)
	return f, nil
}
