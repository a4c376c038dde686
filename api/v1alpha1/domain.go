package v1alpha1

// PathRule allows some HTTP requests to a domain.
type PathRule struct {
	// What refusals and the log call the rule.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-a-zA-Z0-9_.]*$`
	Name string `json:"name"`
	// The methods, in upper case. GET also allows HEAD. The default is all of them.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Pattern=`^[A-Z]{3,16}$`
	// +optional
	Methods []string `json:"methods,omitempty"`
	// A path and all that is below it, by whole segments: /org/repo covers /org/repo/issues
	// and not /org/repo2. A segment that is just * stands for any one. It has no query.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^/[^?#\s]*$`
	Path string `json:"path"`
}

// SecretRule lets sandboxes use a Secret at a domain without seeing its value.
type SecretRule struct {
	// A Secret in the sandbox's namespace, such as `paddock secret create` makes. It must name the domain too.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// The variable in which commands get its placeholder.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	// +optional
	Env string `json:"env,omitempty"`
}

// Inspected reports whether egress has to read the requests to the domain, and so to end their TLS.
func (d *DomainRule) Inspected() bool { return len(d.Paths)+len(d.Secrets) > 0 || d.Identity }
