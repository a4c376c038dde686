package app

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
)

func (o *Options) addIsolationFlags(flags *pflag.FlagSet) {
	o.Pods.Runtimes.Allowed = map[string]podspec.Kind{"gvisor": podspec.GVisor}
	flags.StringVar(&o.Pods.Runtimes.Default, "runtime-class", "gvisor",
		"RuntimeClass of sandboxes that name none; empty means the nodes' default runtime")
	flags.Func("runtime-classes",
		"allowed RuntimeClasses as NAME=KIND,...; a kind is gvisor, kata or runc (default gvisor=gvisor)", o.parseRuntimeClasses)
	flags.BoolVar(&o.RequireIsolation, "require-isolation", true, "refuse to start if a sandbox could share the node's kernel")
	flags.BoolVar(&o.Pods.Seccomp.Enabled, "seccomp", true,
		"run sandboxes under the release's seccomp profiles, which must be on the nodes")
	flags.StringSliceVar(&o.Pods.Seccomp.Allowed, "seccomp-allowed", nil, "other Localhost profiles that a sandbox may name")

	flags.StringVar((*string)(&o.Network.Mode), "network-mode", string(policy.ModeProxy),
		"what enforces domain rules: proxy or cilium")
	flags.BoolVar(&o.Network.FenceCheck, "fence-check", true, "have the guest prove its network policy before it starts")
	flags.Func("resolver", "a link-local address of the cluster's DNS; may be repeated", func(text string) error {
		address, err := netip.ParseAddr(text)
		o.Network.Resolvers = append(o.Network.Resolvers, address)
		return err
	})
	flags.Func("default-policy", "the spec of the SandboxPolicy for namespaces without one named default, as JSON",
		func(text string) error {
			return yaml.UnmarshalStrict([]byte(text), &o.Network.Defaults)
		})
}

func (o *Options) parseRuntimeClasses(text string) error {
	o.Pods.Runtimes.Allowed = map[string]podspec.Kind{}
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, word, _ := strings.Cut(entry, "=")
		kind := podspec.Kind(word)
		if name == "" || (kind != podspec.GVisor && kind != podspec.Kata && kind != podspec.Runc) {
			return fmt.Errorf("%q: write NAME=gvisor, NAME=kata or NAME=runc", entry)
		}
		o.Pods.Runtimes.Allowed[name] = kind
	}
	return nil
}

func (o *Options) validateIsolation() error {
	runtimes := o.Pods.Runtimes
	if o.Network.Mode != policy.ModeProxy && o.Network.Mode != policy.ModeCilium {
		return fmt.Errorf("--network-mode is %q: use proxy or cilium", o.Network.Mode)
	}
	if runtimes.Default != "" && runtimes.Allowed[runtimes.Default] == "" {
		return fmt.Errorf("--runtime-class %q is not in --runtime-classes: add it there, with its kind", runtimes.Default)
	}
	sharesKernel := runtimes.Default == ""
	for _, kind := range runtimes.Allowed {
		sharesKernel = sharesKernel || kind == podspec.Runc
	}
	if sharesKernel && o.RequireIsolation {
		return errors.New("these runtime settings let sandboxes share the node's kernel: if that is meant, pass --require-isolation=false")
	}
	return policy.Validate(&o.Network.Defaults)
}
