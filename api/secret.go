package api

// What makes a Kubernetes Secret one that sandboxes may use through egress.
const (
	// AnnotationSecretHosts lists the hosts that its value may be sent to, with commas. A host with no port has 443.
	AnnotationSecretHosts = PaddockPrefix + "hosts"
	// AnnotationSecretHeaders lists the headers that its value may be put in, if they are not the usual ones.
	AnnotationSecretHeaders = PaddockPrefix + "headers"
	// LabelSecret set to "true" lists it in `paddock secret list`.
	LabelSecret = PaddockPrefix + "secret"
)

// AnnotationRotate on the Secret paddock-egress-authority has egress make a new authority now.
const AnnotationRotate = PaddockPrefix + "rotate"

// HeaderIdentity carries a sandbox's signed token to a host whose entry asks for one.
const HeaderIdentity = "Paddock-Identity"
