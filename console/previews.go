package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/client"
)

type previews struct {
	// Public means that the sandbox's previews need no link.
	Public bool
}

func (c *Console) previewsTab(_ context.Context, _ *http.Request, t target) (any, error) {
	return previews{Public: meta.IsStatusConditionTrue(t.sandbox.Status.Conditions, api.ConditionPublicPreviews)}, nil
}

// preview only makes a link. A sandbox's pages are never served from the console's own origin.
func (c *Console) preview(ctx context.Context, r *http.Request, t target) (outcome, error) {
	port, portErr := strconv.ParseUint(strings.TrimSpace(r.PostFormValue("port")), 10, 16)
	ttl, ttlErr := time.ParseDuration(r.PostFormValue("ttl"))
	if portErr != nil || ttlErr != nil || port == 0 {
		return outcome{}, inputError{errors.New("a preview needs a port from 1 to 65535, and a lifetime such as 1h")}
	}
	preview, err := c.options.SDK.Preview(ctx, client.PreviewOptions{Namespace: t.GetNamespace(), Name: t.GetName(), Port: int(port), TTL: ttl})
	if err != nil {
		return outcome{}, err
	}
	text := fmt.Sprintf("Anyone who has this link can open port %d until %s:", port, clock(preview.Expires))
	return outcome{notice: notice{Text: text, Link: preview.Link}}, nil
}
