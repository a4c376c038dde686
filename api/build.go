package api

// Labels, annotations and other names for template builds, and for the templates that Paddock itself writes.
const (
	// LabelAllowRoot is set to "true" by an operator on a namespace whose sandboxes may run as root, as builds do. Such
	// a namespace needs the baseline Pod Security Standard. An admission policy still enforces the restricted standard
	// on its pods that are not sandboxes.
	LabelAllowRoot = PaddockPrefix + "allow-root"
	// LabelManagedTemplate is "true" on a template or pool that `paddock template create` or a build has written, and
	// may replace.
	LabelManagedTemplate = PaddockPrefix + "managed-template"
	// LabelBuild on a template or a Sandbox names the SandboxBuild that made it.
	LabelBuild = PaddockPrefix + "build"
	// AnnotationAlias on a build, and then on its template, is the name and tag by which E2B's SDKs know the template.
	AnnotationAlias = PaddockPrefix + "alias"
	// AnnotationRollingUpdate set to "true" on a SandboxWarmPool replaces its spares after its template has changed.
	// Each old spare can be claimed until a new one is Ready in its place.
	AnnotationRollingUpdate = PaddockPrefix + "rolling-update"
	// SeededVolumePrefix is the name prefix of an emptyDir that is initially filled with the files that the image has
	// at its mount path.
	SeededVolumePrefix = "seeded-"
)
