package e2b

import (
	"cmp"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

const maxForks = 100

type forkResult struct {
	Sandbox *description `json:"sandbox,omitempty"`
	Error   *Error       `json:"error,omitempty"`
}

// fork starts copies of a sandbox, each of which succeeds or fails by itself. They get its variables with its files.
func (a *API) fork(c *call) error {
	var request struct {
		Count   *int
		Timeout *int64
	}
	s, err := a.findWith(c, &request)
	if err = cmp.Or(err, checkSeconds("timeout", request.Timeout)); err != nil {
		return err
	}
	count := ptr.Deref(request.Count, 1)
	if count < 1 || count > maxForks {
		return badRequest("count must be from 1 to %d", maxForks)
	}
	snapshot := newSnapshot(s, c.key, "")
	// Make the claim own the snapshot, so that the snapshot is garbage collected even if the router dies.
	snapshot.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: extensions.GroupVersion.String(), Kind: "SandboxClaim", Name: s.Name, UID: s.UID},
	}
	if err := a.save(c.Context(), s, snapshot); err != nil {
		return err
	}
	defer func() { _ = a.remove(c.Context(), snapshot) }()
	from, err := sourceOf(snapshot)
	if err != nil {
		return err
	}
	o := order{key: c.key, from: from, egress: s.egress(), record: record{
		Metadata: s.Metadata, Timeout: ptr.Deref(request.Timeout, defaultTimeout), AutoPause: s.AutoPause,
		AutoResume: s.AutoResume, Retention: s.Retention,
		Previews: s.previewsOfFork(),
	}}
	results := make([]forkResult, count)
	var starting sync.WaitGroup
	for i := range results {
		starting.Go(func() {
			var d description
			fork, err := a.start(c.Context(), o)
			if err == nil {
				d, err = a.handOver(c.Context(), fork, c.key)
			}
			if results[i].Sandbox = &d; err != nil {
				results[i] = forkResult{Error: ErrorOf(err)}
			}
		})
	}
	starting.Wait()
	return c.reply(http.StatusCreated, results)
}
