package api

// The annotations and the label of a Kubernetes Secret that sandboxes may use through egress.
const (
	// AnnotationSecretHosts is a comma-separated list of the hosts that the Secret's value may be sent to. The default
	// port is 443.
	AnnotationSecretHosts = PaddockPrefix + "hosts"
	// AnnotationSecretHeaders lists the request headers that the value may be put in. It replaces the default list,
	// which has Authorization and the common API key headers.
	AnnotationSecretHeaders = PaddockPrefix + "headers"
	// LabelSecret set to "true" makes the Secret appear in `paddock secret list`.
	LabelSecret = PaddockPrefix + "secret"
)

// AnnotationRotate on the Secret paddock-egress-authority tells egress to generate a new certificate authority now.
const AnnotationRotate = PaddockPrefix + "rotate"

// HeaderIdentity carries a signed token that identifies the sandbox. Egress adds it to requests for a host whose entry
// in the SandboxPolicy asks for it.
const HeaderIdentity = "Paddock-Identity"
