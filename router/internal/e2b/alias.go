package e2b

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
)

const defaultTag = "default"

var (
	validAlias   = regexp.MustCompile(`^\w[-\w./]{0,127}(:\w[-\w.]{0,127})?$`)
	notInObjects = regexp.MustCompile(`[^a-z0-9]+`)
)

// alias is a template's name and tag, as E2B's SDKs give them. Each pair is one SandboxTemplate.
type alias struct{ name, tag string }

func parseAlias(text string) alias {
	name, tag, _ := strings.Cut(text, ":")
	return alias{name, cmp.Or(tag, defaultTag)}
}

// aliasOf returns a template's alias. A template that was not built with an API key uses its own name.
func aliasOf(template *extensions.SandboxTemplate) alias {
	return parseAlias(cmp.Or(template.Annotations[api.AnnotationAlias], template.Name))
}

func (a alias) String() string { return strings.TrimSuffix(a.name+":"+a.tag, ":"+defaultTag) }

// objectName returns the name of the alias's SandboxTemplate. If the alias is not a valid Kubernetes name, that is a
// similar name with a hash.
func (a alias) objectName() string {
	text := a.String()
	if len(validation.IsDNS1123Label(text)) == 0 {
		return text
	}
	similar := notInObjects.ReplaceAllString(strings.ToLower(text), "-")
	return strings.TrimPrefix(strings.Trim(similar[:min(len(similar), 40)], "-")+"-"+apikey.Hash(text)[:12], "-")
}

// means reports whether the alias refers to a template. The ID of the template's latest build is accepted in place of
// its tag.
func (a alias) means(template *extensions.SandboxTemplate) bool {
	own := aliasOf(template)
	return (a.name == own.name && (a.tag == own.tag || a.tag == template.Labels[api.LabelBuild])) ||
		(a.tag == defaultTag && a.name == template.Name)
}
