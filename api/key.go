package api

const (
	// LabelKey names the SandboxKey (API key) that created a claim, snapshot, build, template or pool. An API key can
	// access only the claims and snapshots that have this label.
	LabelKey = PaddockPrefix + "key"
	// KeyUserPrefix followed by a SandboxKey's name is the user name of that key, in AnnotationCreator and in the audit
	// log.
	KeyUserPrefix = "paddock:key:"
)
