// Package kubestatus turns what a reconciler saw into conditions and Events.
package kubestatus

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock-sandbox/paddock/api"
)

// Problem is an error that a person has to fix. Its message says what is wrong and what to do.
type Problem struct {
	Reason  string
	Message string
	// Transient marks a cause that can go away without any watch event, so the reconcile is retried.
	Transient bool
}

func (p *Problem) Error() string { return p.Message }

// Problemf returns a Problem that is not retried, because only an edit to a watched object can fix it.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Transientf returns a Problem that is worth retrying.
func Transientf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...), Transient: true}
}

// Appendf returns a copy of the Problem with one more sentence at the end of its message.
func (p *Problem) Appendf(format string, args ...any) *Problem {
	longer := *p
	longer.Message += " " + fmt.Sprintf(format, args...)
	return &longer
}

// AsProblem returns the Problem in err, or nil.
func AsProblem(err error) *Problem {
	problem, _ := errors.AsType[*Problem](err)
	return problem
}

// Refusal turns the API server's refusal to create a kind of object into a
// Problem. Other errors pass through.
func Refusal(kind string, err error) error {
	if !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
		return err
	}
	// Admission plugins share one status reason, so only the text tells them apart.
	switch text := err.Error(); {
	case strings.Contains(text, "exceeded quota"), strings.Contains(text, "failed quota"):
		return Transientf(api.ReasonQuotaExceeded,
			"A quota refuses the %s: %v. Release other sandboxes, adjust the template's resources, or raise the ResourceQuota.",
			kind, err)
	case apierrors.IsForbidden(err) && strings.Contains(text, "RuntimeClass") && strings.Contains(text, "not found"):
		return Transientf(api.ReasonRuntimeClassMissing,
			"The %s needs a RuntimeClass that does not exist: %v. Create it, or name another in runtimeClassName.", kind, err)
	case apierrors.IsInvalid(err) && !strings.Contains(text, "denied"):
		return Problemf(api.ReasonInvalidConfiguration, "The %s is not valid: %v. Correct the spec it comes from.", kind, err)
	default:
		return Transientf(api.ReasonRefused, "The cluster refuses the %s: %v", kind, err)
	}
}
