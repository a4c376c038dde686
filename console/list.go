package console

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
)

type list struct {
	Search, Namespace, Label, State string
	Namespaces, States              []string

	Problems []error
	// InUse counts the sandboxes before the filters.
	InUse   int
	Entries []entry
	Paging  paging
}

func (c *Console) listPage(_ context.Context, r *http.Request) (page, error) {
	query := r.URL.Query()
	l := list{Search: query.Get("q"), Namespace: query.Get("namespace"), Label: query.Get("label"), State: query.Get("state"), States: sandboxstate.All}
	entries, problems := c.inventory.entries()
	l.InUse, l.Problems = len(entries), problems

	namespaces := map[string]bool{l.Namespace: true}
	for _, e := range entries {
		namespaces[e.GetNamespace()] = true
	}
	delete(namespaces, "")
	l.Namespaces = slices.Sorted(maps.Keys(namespaces))

	selector, err := labels.Parse(l.Label)
	if err != nil {
		selector = labels.Nothing()
		l.Problems = append(l.Problems, inputError{fmt.Errorf("%.200q is not a label selector, such as job=eval or job!=eval,team", l.Label)})
	}
	words := strings.Fields(strings.ToLower(l.Search))
	l.Entries, l.Paging = pageOf(r, slices.DeleteFunc(entries, func(e entry) bool {
		return (l.Namespace != "" && e.GetNamespace() != l.Namespace) || (l.State != "" && e.State != l.State) ||
			!selector.Matches(labels.Set(e.GetLabels())) || !mentionsAll(e, words)
	}))
	return page{Template: "list", Title: "Sandboxes", Section: "sandboxes", Refresh: refreshWatched, Data: l}, nil
}

func mentionsAll(e entry, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join(append(e.Labels(), e.GetNamespace()+"/"+e.GetName(), e.sandboxName, e.Source, e.Creator()), " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
