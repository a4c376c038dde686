package e2b

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/paddock-sandbox/paddock/api"
)

// previewFields are the fields of a create's network that are about traffic into the sandbox.
var previewFields = []string{"allowPublicTraffic", "maskRequestHost", "exposeLocalhostPorts"}

// portVariable in a masked host stands for the port.
const portVariable = "${PORT}"

var validMaskedHost = regexp.MustCompile(`^[A-Za-z0-9._-]{1,253}(:[0-9]{1,5})?$`)

// previewOptions is what a create has said about previews.
type previewOptions struct {
	// Public is nil if the caller left it out, which asks for public previews where the policy allows them.
	Public *bool `json:"public,omitempty"`
	// MaskedHost, unless empty, is the header Host that the sandbox's servers get.
	MaskedHost string `json:"maskedHost,omitempty"`
}

// previewOptionsOf reads the previewFields of a create's network.
func previewOptionsOf(network map[string]any) (previewOptions, error) {
	var options previewOptions
	if public, ok := network["allowPublicTraffic"].(bool); ok {
		options.Public = &public
	} else if network["allowPublicTraffic"] != nil {
		return options, badRequest("network.allowPublicTraffic must be true or false")
	}
	if mask := network["maskRequestHost"]; !isEmpty(mask) {
		options.MaskedHost, _ = mask.(string)
		if !validMaskedHost.MatchString(options.hostFor(65535)) {
			return options, badRequest(
				"network.maskRequestHost must be a host name with an optional port, such as localhost:%s", portVariable)
		}
	}
	if expose := network["exposeLocalhostPorts"]; expose != nil && expose != true {
		return options, notServed(
			"turning off network.exposeLocalhostPorts: a preview also reaches a server that listens only on localhost")
	}
	return options, nil
}

func (o previewOptions) hostFor(port uint16) string {
	return strings.ReplaceAll(o.MaskedHost, portVariable, strconv.Itoa(int(port)))
}

// askForPublicPreviews annotates a new claim to ask the controller for public previews, unless the caller declined
// them.
func (s *sandbox) askForPublicPreviews() {
	if ptr.Deref(s.Previews.Public, true) {
		s.Annotations[api.AnnotationPublicPreviews] = "true"
	}
}

func (s *sandbox) asksForPublicPreviews() bool {
	return s.Annotations[api.AnnotationPublicPreviews] == "true"
}

// isPublic checks that the PublicPreviews condition exists, which means that the policy allows them, and not that it is
// True. A spare has the condition before it is claimed, but it turns True only a moment after the create call returns.
func (s *sandbox) isPublic() bool {
	return s.asksForPublicPreviews() && meta.FindStatusCondition(s.Status.Conditions, api.ConditionPublicPreviews) != nil
}

// previewsOfFork asks for what the sandbox asks for now. A fork does not fail if the policy has since stopped allowing it.
func (s *sandbox) previewsOfFork() previewOptions {
	options := previewOptions{MaskedHost: s.Previews.MaskedHost}
	if !s.asksForPublicPreviews() {
		options.Public = new(false)
	}
	return options
}

// checkPublic refuses a sandbox that has started, if its caller insists on public previews and cannot have them.
func (a *API) checkPublic(s *sandbox) error {
	switch {
	case !ptr.Deref(s.Previews.Public, false):
		return nil
	case a.previewDomain == "":
		return startError{badRequest("network.allowPublicTraffic is true, but this cluster serves no previews; " +
			"leave it out, or ask an operator to set the chart value router.previews.domain")}
	case !s.isPublic():
		return startError{refusal(http.StatusForbidden,
			"network.allowPublicTraffic is true, but the SandboxPolicy of the template %s "+
				"does not allow public previews; leave it out and use a preview link, or set the policy's publicPreviews", s.Template)}
	default:
		return nil
	}
}
