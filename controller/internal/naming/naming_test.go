package naming

import (
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestHashIsFNV1a(t *testing.T) {
	if got := Hash("a"); got != "e40c292c" {
		t.Errorf("got %s", got)
	}
}

func TestDerivedNamesAreValidAndDistinct(t *testing.T) {
	random, sources := rand.New(rand.NewPCG(1, 0)), map[string]string{}
	for range 2000 {
		// Long names share their start, and dots fall wherever a cut might.
		name := strings.Repeat("a", 1+random.IntN(3)) + strings.Repeat([]string{".b", "-b"}[random.IntN(2)], random.IntN(126))
		suffixed := WithSuffix(name, "-network-policy")
		if invalid := append(validation.IsDNS1123Subdomain(suffixed), validation.IsDNS1123Label(Member(name))...); len(invalid) > 0 {
			t.Fatalf("%s: %v", name, invalid)
		}
		if other, seen := sources[suffixed]; seen && other != name {
			t.Fatalf("%s and %s both give %s", name, other, suffixed)
		}
		sources[suffixed] = name
	}
}
