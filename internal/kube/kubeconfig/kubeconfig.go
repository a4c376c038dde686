// Package kubeconfig finds the cluster as kubectl would, or from inside a pod.
package kubeconfig

import (
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Load reads one context of a kubeconfig file. An empty path means the default file, and an empty context means the
// current one.
func Load(path, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules,
		&clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig (set KUBECONFIG or --kubeconfig): %w", err)
	}
	return config, nil
}
