// Package release reads how Paddock was installed from its controller's Deployment, whichever tool made that.
package release

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Settings are the controller's flags that decide what a sandbox gets.
type Settings struct {
	GuestImage       string
	GuestPullSecrets []string
	NetworkMode      string
	// DefaultClass is empty if sandboxes run on the nodes' default runtime.
	DefaultClass string
	// RuntimeKinds gives gvisor, kata or runc for each allowed RuntimeClass.
	RuntimeKinds           map[string]string
	Seccomp, FenceCheck    bool
	FileSleep, MemorySleep bool
	UniqueLabels           bool
	// DefaultPolicy is a SandboxPolicy's spec, as JSON.
	DefaultPolicy string
}

// SettingsOf reads the controller's container.
func SettingsOf(container corev1.Container) Settings {
	var variables []string
	for _, variable := range container.Env {
		variables = append(variables, "$("+variable.Name+")", variable.Value)
	}
	expand := strings.NewReplacer(variables...).Replace
	flags := map[string]string{}
	for _, arg := range container.Args {
		name, value, _ := strings.Cut(expand(arg), "=")
		flags[name] = value
	}
	settings := Settings{
		GuestImage: flags["--guest-image"], GuestPullSecrets: list(flags["--guest-pull-secrets"]),
		NetworkMode: flags["--network-mode"], DefaultClass: flags["--runtime-class"], RuntimeKinds: map[string]string{},
		Seccomp: flags["--seccomp"] != "false", FenceCheck: flags["--fence-check"] != "false", UniqueLabels: flags["--unique-labels"] != "false",
		FileSleep: flags["--file-sleep"] == "true", MemorySleep: flags["--memory-sleep"] == "true", DefaultPolicy: flags["--default-policy"],
	}
	for _, entry := range list(flags["--runtime-classes"]) {
		class, kind, _ := strings.Cut(entry, "=")
		settings.RuntimeKinds[class] = kind
	}
	return settings
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}
