package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/controller/internal/kubestatus"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/internal/kube/ownership"
)

func (p *pass) syncService(ctx context.Context) error {
	asked := p.sandbox.Spec.Service
	required := asked != nil && *asked && !p.expired()
	unwanted := (asked != nil && !*asked) || p.expired()
	// Some operators dial <name>.<namespace> without asking for a Service.
	implied := asked == nil && !unwanted && ownership.Bare(p.sandbox) && len(validation.IsDNS1035Label(p.sandbox.Name)) == 0

	service := &corev1.Service{}
	found, err := p.findService(ctx, service, required || implied)
	switch {
	case err != nil:
		return err
	case !found && (required || implied):
		return p.createService(ctx)
	case !found:
		return nil
	case unwanted && p.owns(service):
		return p.Kube.Remove(ctx, service)
	case p.owns(service), !unwanted && adoptable(service):
		p.service = service
		return update(ctx, p, "Service", service, p.shapeService)
	case required:
		return nameTaken("Service", service)
	default:
		return nil
	}
}

// findService reads live only when there is reason to think that a Service exists or should.
func (p *pass) findService(ctx context.Context, service *corev1.Service, wanted bool) (bool, error) {
	if wanted || p.sandbox.Status.Service != "" {
		return p.read(ctx, p.sandbox.Name, service)
	}
	err := p.Kube.Get(ctx, client.ObjectKeyFromObject(p.sandbox), service)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

func (p *pass) createService(ctx context.Context) error {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.sandbox.Namespace, Name: p.sandbox.Name},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone},
	}
	p.shapeService(service)
	if err := p.Kube.Create(ctx, service); err != nil {
		return kubestatus.Refusal("Service", err)
	}
	p.service = service
	return nil
}

func (p *pass) shapeService(service *corev1.Service) {
	p.takeOver(service)
	// A headless Service with no selector is given both IP families, and may not keep one the cluster lacks once it has a selector.
	if len(service.Spec.Selector) == 0 && service.Spec.ClusterIP == corev1.ClusterIPNone && len(service.Spec.IPFamilies) > 1 {
		service.Spec.IPFamilyPolicy, service.Spec.IPFamilies = new(corev1.IPFamilyPolicySingleStack), service.Spec.IPFamilies[:1]
	}
	service.Spec.Selector = podspec.Selector(p.sandbox)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		service.Spec.Ports = servicePorts(p.sandbox.Spec.PodTemplate.Spec.Containers)
	}
}

// servicePorts lists the containers' declared ports, once each and under distinct names.
func servicePorts(containers []corev1.Container) []corev1.ServicePort {
	var ports []corev1.ServicePort
	for _, container := range containers {
		for _, declared := range container.Ports {
			port := corev1.ServicePort{
				Name:       declared.Name,
				Protocol:   cmp.Or(declared.Protocol, corev1.ProtocolTCP),
				Port:       declared.ContainerPort,
				TargetPort: intstr.FromInt32(declared.ContainerPort),
			}
			if slices.ContainsFunc(ports, func(p corev1.ServicePort) bool {
				return p.Port == port.Port && p.Protocol == port.Protocol
			}) {
				continue
			}
			for n := 0; port.Name == "" || slices.ContainsFunc(ports,
				func(p corev1.ServicePort) bool { return p.Name == port.Name }); n++ {
				port.Name = fmt.Sprintf("%s-%d%s", strings.ToLower(string(port.Protocol)), port.Port, strings.Repeat("x", n))
			}
			ports = append(ports, port)
		}
	}
	return ports
}
