package mountpoints

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("a b\\c\n", "1 2 3:4 / /workspace/other rw - ext4 /dev/vda rw")
	f.Add("deep/er", "nonsense")
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	f.Fuzz(func(t *testing.T, name, otherLine string) {
		table := otherLine + "\n1 2 3:4 / /work/" + escape.Replace(name) + " rw - ext4 /dev/vda rw\n"
		got := parse(table, "/work")
		if got[name] != (name != "") || len(got) > 1 && !strings.Contains(otherLine, "/work/") {
			t.Errorf("got %v from %q", got, table)
		}
	})
}
