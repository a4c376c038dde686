package doctor

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// listForeign lists another project's custom resources into a local struct, so that the CLI need not import that
// project's packages. served is false if the cluster does not have the kind.
func listForeign[T any](ctx context.Context, kube client.Reader, apiVersion, kind string) (items []T, served bool, err error) {
	var list unstructured.UnstructuredList
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	if err := kube.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, false, nil
	} else if err != nil {
		return nil, true, err
	}
	text, err := json.Marshal(list.Items)
	if err == nil {
		err = json.Unmarshal(text, &items)
	}
	return items, true, err
}
