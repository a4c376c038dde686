package api

const (
	// LabelKey on a claim or a snapshot names the SandboxKey that created it. Keys reach only objects that have it.
	LabelKey = PaddockPrefix + "key"
	// KeyUserPrefix and a SandboxKey's name stand for that key, as a creator and in the audit log.
	KeyUserPrefix = "paddock:key:"
)
