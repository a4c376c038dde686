package e2b

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/paddock-sandbox/paddock/internal/kube/volumes"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	defaultTimeout = 300
	// maxSeconds is the longest timeout or retention, which is a century, as in E2B's SDKs.
	maxSeconds = 100 * 365 * 24 * 60 * 60

	maxMetadataEntries, maxMetadataBytes = 128, 32 << 10
)

// createRequest is the body of a create call. MCP and IAM are decoded only so that check can refuse them.
type createRequest struct {
	TemplateID string            `json:"templateID"`
	Timeout    *int64            `json:"timeout"`
	Metadata   map[string]string `json:"metadata"`
	EnvVars    map[string]string `json:"envVars"`
	AutoPause  bool              `json:"autoPause"`
	AutoResume struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`
	Retention *int64 `json:"pausedRetentionSeconds"`
	resize
	AllowInternetAccess *bool           `json:"allow_internet_access"`
	Network             map[string]any  `json:"network"`
	VolumeMounts        []volumes.Mount `json:"volumeMounts"`

	MCP any `json:"mcp"`
	IAM any `json:"iam"`
}

// resize is a requested size. It is accepted only if it equals the template's.
type resize struct {
	CPUCount *int64 `json:"cpuCount"`
	MemoryMB *int64 `json:"memoryMB"`
}

func (r resize) check(have size) error {
	if (r.CPUCount != nil && *r.CPUCount != have.CPUCount) || (r.MemoryMB != nil && *r.MemoryMB != have.MemoryMB) {
		return badRequest(
			"a sandbox has its template's size, which is %d CPUs and %d MB; leave the size out, or use another template",
			have.CPUCount, have.MemoryMB)
	}
	return nil
}

// check refuses malformed fields, and unsupported ones that would otherwise be silently ignored.
func (r *createRequest) check() error {
	if err := checkNetworkFields(r.Network, previewFields...); err != nil {
		return err
	}
	switch {
	case r.MCP != nil:
		return notServed("E2B's MCP gateway")
	case !isEmpty(r.IAM):
		return notServed("workload identities (iam)")
	case r.AutoResume.Enabled && !r.AutoPause:
		return badRequest("autoResume needs autoPause")
	}
	if err := guestwire.CheckVariables(r.EnvVars); err != nil {
		return badRequest("envVars: %v", err)
	}
	return cmp.Or(checkSeconds("timeout", r.Timeout), checkSeconds("pausedRetentionSeconds", r.Retention),
		checkMetadata(r.Metadata))
}

func isEmpty(value any) bool {
	text, _ := json.Marshal(value) // It has just been decoded.
	return slices.Contains([]string{"null", "{}", "[]", `""`}, string(text))
}

func checkSeconds(field string, seconds *int64) error {
	if seconds != nil && (*seconds < 0 || *seconds > maxSeconds) {
		return badRequest("%s must be from 0 to %d seconds", field, maxSeconds)
	}
	return nil
}

func checkMetadata(entries map[string]string) error {
	bytes := 0
	for name, value := range entries {
		bytes += len(name) + len(value)
	}
	if len(entries) > maxMetadataEntries || bytes > maxMetadataBytes {
		return badRequest(
			"metadata may have at most %d entries and %d bytes; put larger things in a file", maxMetadataEntries, maxMetadataBytes)
	}
	return nil
}
