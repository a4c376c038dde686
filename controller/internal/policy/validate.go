package policy

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
)

var (
	domainName = regexp.MustCompile(`^(\*\.)?([\w-]{1,63}\.)+[a-zA-Z0-9-]{1,63}\.?$`)
	onlyDigits = regexp.MustCompile(`^[0-9.]+$`)
)

// Validate checks the release's default policy, which no CRD schema has seen.
func Validate(spec *v1alpha1.SandboxPolicySpec) error {
	var ports []v1alpha1.Port
	r := rules{named: &v1alpha1.CompiledPolicySpec{}}
	for _, domain := range slices.Concat(spec.Egress.Domains, spec.Egress.OnRequest.Domains) {
		if ports = append(ports, domain.Ports...); !domainName.MatchString(domain.Name) || onlyDigits.MatchString(domain.Name) {
			r.leaveOut("%q is not a host name such as example.com or *.example.com.", domain.Name)
		}
	}
	for _, cidr := range spec.Egress.CIDRs {
		ports = append(ports, cidr.Ports...)
		r.addRange(cidr)
	}
	for _, service := range spec.Egress.Services {
		if ports = append(ports, service.Ports...); !isLabel(service.Name) ||
			(service.Namespace != "" && !isLabel(service.Namespace)) {
			r.leaveOut("%q in namespace %q is not the name of a Service.", service.Name, service.Namespace)
		}
	}
	for i, rule := range spec.Ingress {
		if ports = append(ports, rule.Ports...); len(rule.Ports) == 0 || (rule.Namespace != "" && !isLabel(rule.Namespace)) {
			r.leaveOut("ingress[%d] needs ports, and a valid namespace if it names one.", i)
		}
	}
	if slices.ContainsFunc(ports, func(port v1alpha1.Port) bool { return port < 1 || port > math.MaxUint16 }) {
		r.leaveOut("Ports go from 1 to 65535.")
	}
	if (spec.IdleTimeout != "" && spec.IdleTimeout.Value() < 2*time.Second) ||
		(spec.MaxLifetime != "" && spec.MaxLifetime.Value() < time.Second) {
		r.leaveOut("idleTimeout and maxLifetime are durations such as 10m, of at least 2s and 1s.")
	}
	if !slices.Contains([]v1alpha1.SuspendMode{"", v1alpha1.SuspendVolumes, v1alpha1.SuspendFiles, v1alpha1.SuspendMemory},
		spec.SuspendMode) {
		r.leaveOut("suspendMode is Memory, Files or Volumes.")
	}
	if len(r.leftOut) > 0 {
		return fmt.Errorf("the default policy is not valid: %s", r.leftOut[0])
	}
	return nil
}

func isLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
