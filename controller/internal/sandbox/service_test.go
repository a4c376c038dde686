package sandbox

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestServicePortsCoverEachDeclaredPortOnceUnderDistinctNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		containers, declared := make([]corev1.Container, 3), map[string]bool{}
		for range random.IntN(8) {
			port := corev1.ContainerPort{Name: []string{"", "http", "tcp-80", "udp-81"}[random.IntN(4)], ContainerPort: 80 + random.Int32N(3)}
			key := fmt.Sprint("TCP", port.ContainerPort)
			if random.IntN(2) == 0 {
				port.Protocol, key = corev1.ProtocolUDP, fmt.Sprint("UDP", port.ContainerPort)
			}
			container := &containers[random.IntN(3)]
			container.Ports, declared[key] = append(container.Ports, port), true
		}
		ports, names, exposed := servicePorts(containers), map[string]bool{}, map[string]bool{}
		for _, port := range ports {
			names[port.Name], exposed[fmt.Sprint(port.Protocol, port.Port)] = true, true
		}
		if !maps.Equal(declared, exposed) || len(ports) != len(declared) || len(names) != len(ports) || names[""] {
			t.Fatalf("declared %v, got %+v", declared, ports)
		}
	}
}
