package runsc

import "testing"

func TestOnlyTheSetOfFeaturesCounts(t *testing.T) {
	digest := digestFeatures("model name\t: A\nflags\t\t: sse avx\nvmx flags\t: ept\n")
	if digest == "" || digest != digestFeatures("model name\t: B\nFeatures\t: avx sse\n") || digest == digestFeatures("flags: sse\n") || digestFeatures("") != "" {
		t.Errorf("got %q", digest)
	}
}
