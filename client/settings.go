package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

// settingsName is that of the ConfigMap in which the chart publishes the settings that clients need.
const settingsName = "paddock-settings"

func (c *Client) setting(ctx context.Context, key string) (string, error) {
	settings, err := c.configMaps.get(ctx, c.releaseNamespace, settingsName)
	if err != nil {
		return "", fmt.Errorf("read the ConfigMap %s/%s: %w", c.releaseNamespace, settingsName, err)
	}
	return settings.Data[key], nil
}

// releaseDefaults returns the policy of a namespace that has none named "default".
func (c *Client) releaseDefaults(ctx context.Context) (spec v1alpha1.SandboxPolicySpec, err error) {
	text, err := c.setting(ctx, "defaultPolicy")
	if err == nil {
		err = json.Unmarshal([]byte(text), &spec)
	}
	return spec, err
}

// clusterDomain assumes the usual one for a caller who may not read the settings.
func (c *Client) clusterDomain(ctx context.Context) string {
	domain, _ := c.setting(ctx, "clusterDomain")
	return cmp.Or(domain, "cluster.local")
}
