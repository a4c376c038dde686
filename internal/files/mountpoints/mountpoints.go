// Package mountpoints finds the mounts below a folder.
//
// It reads the mount table because device numbers cannot show them: a bind mount from the same disk has the same
// number, and the files of one overlay can have several.
package mountpoints

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

// Below returns the set of mount points inside dir, as paths relative to it.
func Below(dir string) (map[string]bool, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || runtime.GOOS != "linux" {
		return nil, err
	}
	table, err := os.ReadFile("/proc/self/mountinfo")
	if err != nil {
		return nil, fmt.Errorf("cannot read the mount table; /proc must be mounted: %w", err)
	}
	return parse(string(table), dir), nil
}

func parse(table, dir string) map[string]bool {
	prefix := strings.TrimSuffix(dir, "/") + "/"
	below := map[string]bool{}
	for line := range strings.Lines(table) {
		fields := strings.SplitN(line, " ", 6)
		if len(fields) < 6 {
			continue
		}
		if inside, ok := strings.CutPrefix(unescape.Replace(fields[4]), prefix); ok && inside != "" {
			below[inside] = true
		}
	}
	return below
}
