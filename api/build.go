package api

// Names that belong to templates which Paddock writes, and to their builds.
const (
	// LabelAllowRoot is set to "true" by an operator on a namespace whose sandboxes may run as root, as builds do.
	// Such a namespace needs the baseline Pod Security Standard, and admission holds its other pods to the restricted one.
	LabelAllowRoot = PaddockPrefix + "allow-root"
	// LabelManagedTemplate is "true" on a template or pool that `paddock template create` or a build has written, and may replace.
	LabelManagedTemplate = PaddockPrefix + "managed-template"
	// LabelBuild on a template or a Sandbox names the SandboxBuild that made it.
	LabelBuild = PaddockPrefix + "build"
	// AnnotationAlias on a build, and then on its template, is the name and tag by which E2B's SDKs know the template.
	AnnotationAlias = PaddockPrefix + "alias"
	// AnnotationRollingUpdate set to "true" on a SandboxWarmPool replaces its spares after its template has changed.
	// Each old spare can be claimed until a new one is Ready in its place.
	AnnotationRollingUpdate = PaddockPrefix + "rolling-update"
	// SeededVolumePrefix starts the name of an emptyDir that begins with the image's files at its mount path.
	SeededVolumePrefix = "seeded-"
)
