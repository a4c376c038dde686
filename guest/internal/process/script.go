package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxArgBytes is the longest argument that Linux and gVisor pass to a program.
const maxArgBytes = 128<<10 - 1

var shells = []string{"sh", "ash", "bash", "dash", "ksh", "zsh"}

// spillScript lets `sh -c SCRIPT` run a script that is too long to be an argument. It returns the arguments to use,
// and a file with the script, if one is needed, which must become the shell's descriptor 3.
func spillScript(args []string) ([]string, *os.File, error) {
	at := scriptIndex(args)
	for i, arg := range args {
		if len(arg) > maxArgBytes && i != at {
			return nil, nil, fmt.Errorf("argument %d has %d bytes, and Linux allows %d; upload it as a file, or send it as input",
				i, len(arg), maxArgBytes)
		}
	}
	if at < 0 || len(args[at]) <= maxArgBytes {
		return args, nil, nil
	}
	// The shell opens /dev/fd/3 again, so close descriptor 3 to keep the script's programs from inheriting it. The
	// prefix has no newline, so line numbers in error messages stay right.
	script, err := fileInMemory("exec 3<&-; " + args[at])
	args = slices.Clone(args)
	args[at] = ". /dev/fd/3"
	return args, script, err
}

// scriptIndex returns the place of SCRIPT in a command such as `bash -l -c SCRIPT`, or -1.
func scriptIndex(args []string) int {
	if !slices.Contains(shells, filepath.Base(args[0])) {
		return -1
	}
	for i := 1; i < len(args)-1 && strings.HasPrefix(args[i], "-"); i++ {
		switch flags := args[i]; {
		case strings.HasPrefix(flags, "--"):
		case strings.Contains(flags, "c"):
			return i + 1
		case strings.ContainsAny(flags, "oO"): // An option's name follows, as in -euo pipefail.
			i++
		}
	}
	return -1
}
