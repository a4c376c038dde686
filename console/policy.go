package console

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/client"
)

// policyView has the sandbox's policy and its own settings. The template "policy" puts them into words.
type policyView struct {
	client.Policy
	// Err is why the policy's Spec could not be read.
	Err error
	Own client.Network
	// Timed is false for a Sandbox outside any claim that has no policy by name, to which the timers do not apply.
	Timed bool
}

func (c *Console) policyTab(ctx context.Context, _ *http.Request, t target) (any, error) {
	own, err := t.handle.Network(ctx)
	if err != nil {
		return nil, err
	}
	view := policyView{Own: own, Timed: t.handle.ClaimName() != "" || t.sandbox.Annotations[api.AnnotationPolicy] != ""}
	view.Policy, view.Err = t.handle.Policy(ctx)
	return view, nil
}

// portList words a rule's ports, or returns what a rule without any has.
func portList(ports []v1alpha1.Port, otherwise string) string {
	numbers := strings.Fields(strings.Trim(fmt.Sprint(ports), "[]"))
	switch last := len(numbers) - 1; last {
	case -1:
		return otherwise
	case 0:
		return "port " + numbers[0]
	default:
		return "ports " + strings.Join(numbers[:last], ", ") + " and " + numbers[last]
	}
}
