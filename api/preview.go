package api

const (
	// AnnotationPublicPreviews set to "true" on a claim, or on a Sandbox that has no claim, asks that anyone may open
	// its previews. It has an effect only while the sandbox's SandboxPolicy has publicPreviews.
	AnnotationPublicPreviews = PaddockPrefix + "public-previews"

	// ConditionPublicPreviews is present while the sandbox's policy allows public previews. It is True if the sandbox
	// has asked for them.
	ConditionPublicPreviews = "PublicPreviews"
)

// Reasons of the PublicPreviews condition.
const (
	ReasonPreviewsRequested    = "Requested"
	ReasonPreviewsNotRequested = "NotRequested"
)
