package standin

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

const table = "installed\tamd64\ttool\ttool\t1\t\tlib (>= 2),gone | awk, perl:any\n" +
	"installed\tamd64\tlib\tlib:amd64\t2\t\t,tool\n" +
	"installed\ti386\tlib\tlib:i386\t9\t\t,\n" +
	"installed\tall\tmawk\tmawk\t3\tawk (= 1)\t,\n" +
	"config-files\tamd64\tgone\tgone\t4\t\t,\n" +
	"installed\tamd64\tperl\tperl\t5\t\t,\n"

func TestClosureFollowsInstalledNativeDependencies(t *testing.T) {
	got := parseInstalled(table, "amd64").closure([]string{"tool"}, []string{"perl"})
	if diff := cmp.Diff(map[string]string{"tool": "1", "lib:amd64": "2", "mawk": "3"}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzClosureHoldsItsRoot(f *testing.F) {
	f.Add(table, "tool")
	f.Fuzz(func(t *testing.T, table, root string) {
		installed := parseInstalled(table, "amd64")
		if _, held := installed.closure([]string{root}, nil)[installed[root].id]; held != installed.Has(root) {
			t.Errorf("installed: %t, in its closure: %t", installed.Has(root), held)
		}
	})
}
