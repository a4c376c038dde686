package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/release"
)

// startTimeout leaves the user time to mend what a claim is stuck on. After it, the SDK deletes the claim.
const startTimeout = 24 * time.Hour

type createForm struct {
	// Pools are NAMESPACE/NAME. Without the right to list them, the user types one.
	Pools     []string
	PoolsErr  error
	Suggested string
}

func (c *Console) createPage(context.Context, *http.Request) (page, error) {
	pools, err := c.inventory.pools.list()
	form := createForm{PoolsErr: err, Suggested: cmp.Or(c.inventory.scope, release.StarterNamespace) + "/" + release.StarterPool}
	for _, pool := range pools {
		form.Pools = append(form.Pools, pool.Namespace+"/"+pool.Name)
	}
	slices.Sort(form.Pools)
	return page{Template: "create", Title: "New sandbox", Section: "sandboxes", Data: form}, nil
}

// create answers as soon as the claim is ready or has to wait. The sandbox's page then says what it waits for.
func (c *Console) create(ctx context.Context, r *http.Request) (outcome, error) {
	options, err := claimOptions(r)
	if err != nil {
		return outcome{}, inputError{err}
	}
	waiting, ended := make(chan struct{}), make(chan error, 1)
	announce := sync.OnceFunc(func() { close(waiting) })
	options.Progress = func(client.ClaimStatus) { announce() }
	id := c.notices.add(notice{Text: options.Name + " is starting."})
	c.background.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		_, err := c.options.SDK.Claim(ctx, options)
		c.notices.set(id, notice{Text: options.Name + " has been created.", Err: err})
		ended <- err
	})
	select {
	case <-waiting:
	case err = <-ended:
	}
	return outcome{noticeID: id, next: sandboxPath(options.Namespace, options.Name)}, err
}

func claimOptions(r *http.Request) (options client.ClaimOptions, err error) {
	field := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	options.Name, options.Lease = cmp.Or(field("name"), "sandbox-"+rand.String(6)), client.NoLease
	options.Namespace, options.Pool, _ = strings.Cut(field("pool"), "/")
	if options.Namespace == "" || options.Pool == "" {
		return options, errors.New("name the pool with its namespace, such as agent-sandbox/python-sandbox-pool")
	}
	if options.Labels, err = labels.ConvertSelectorToLabelsMap(field("labels")); err != nil {
		return options, fmt.Errorf("write the labels as job=eval,team=red: %w", err)
	}
	if options.TTL, err = time.ParseDuration(cmp.Or(field("ttl"), "0")); err != nil {
		return options, fmt.Errorf("write the lifetime as 30m or 2h: %w", err)
	}
	return options, nil
}
