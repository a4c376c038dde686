package runsc

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
)

// CPU returns a digest of the processor's features, which saved memory depends on, or "" if they are unknown.
var CPU = sync.OnceValue(func() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	return digestFeatures(string(text))
})

func digestFeatures(cpuinfo string) string {
	for line := range strings.Lines(cpuinfo) {
		// The first name is amd64's, and the second arm64's.
		if name, features, _ := strings.Cut(line, ":"); slices.Contains([]string{"flags", "Features"}, strings.TrimSpace(name)) {
			sum := sha256.Sum256([]byte(strings.Join(slices.Sorted(strings.FieldsSeq(features)), " ")))
			return fmt.Sprintf("%x", sum[:12])
		}
	}
	return ""
}
