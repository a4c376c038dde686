package proctree

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// maxDescriptors is how many of a process's open files WritableFiles looks at.
const maxDescriptors = 4096

// WritableFiles returns the regular files that the process has open for writing, and whose paths wanted accepts.
func (p Process) WritableFiles(wanted func(path string) bool) (files []fs.FileInfo) {
	descriptors, _ := numbersIn(pathOf(p.PID, "fd"))
	for _, descriptor := range descriptors[:min(len(descriptors), maxDescriptors)] {
		link := pathOf(p.PID, "fd/"+strconv.Itoa(descriptor))
		if path, _ := os.Readlink(link); !strings.HasPrefix(path, "/") || !wanted(path) {
			continue
		}
		if p.number("fdinfo/"+strconv.Itoa(descriptor), "flags:", 8)&syscall.O_ACCMODE == syscall.O_RDONLY {
			continue
		}
		if info, err := os.Stat(link); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files
}

// Written returns how many bytes the process has written so far, to files, pipes or anything else.
func (p Process) Written() int64 { return p.number("io", "wchar:", 10) }

// ChildTicks is the processor time of the children that the process has waited for, in hundredths of a second.
func (p Process) ChildTicks() int64 { return p.childTicks }

// Ended reports whether the process has exited, and so has released its memory and files. A zombie counts as ended.
func (p Process) Ended() bool {
	now, err := read(p.PID)
	return err != nil || now.started != p.started || len(living([]Process{now})) == 0
}

// number returns the value that follows label in one of the process's files, or 0.
func (p Process) number(file, label string, base int) int64 {
	text, _ := ReadFile(pathOf(p.PID, file))
	_, rest, _ := strings.Cut(text, label)
	rest, _, _ = strings.Cut(rest, "\n")
	value, _ := strconv.ParseInt(strings.TrimSpace(rest), base, 64)
	return value
}
