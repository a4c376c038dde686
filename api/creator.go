package api

// AnnotationCreator on a claim or a Sandbox names the Kubernetes user who created it. The creator sets it, and
// the admission policy paddock-creator refuses any other user's name and any later change.
const AnnotationCreator = PaddockPrefix + "creator"
