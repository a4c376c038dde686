package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/runtime/redact"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const (
	fileName = "history.jsonl"
	// The file is rewritten from memory once it has grown by maxAppendedBytes, which drops the obsolete lines.
	maxAppendedBytes = 1 << 20
	// The user's code can write to the file too, so reading it has limits.
	maxLineBytes, maxFileBytes = 32 << 10, 32 << 20
)

// line is one line of the file. A later line with the same number takes the place of an earlier one.
type line struct {
	Number int `json:"number"`
	guestwire.Record
}

// Open returns a Journal that is persisted in dir, and loads the records that are already there. If dir is "", the
// Journal is only in memory. A failure to persist it never fails a command.
func Open(dir string) *Journal {
	j := &Journal{}
	if dir == "" {
		return j
	}
	j.path = filepath.Join(dir, fileName)
	file, err := os.OpenFile(j.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return j
	}
	defer file.Close()
	for _, record := range parse(file) {
		if record.Exit == nil {
			record.Exit = &guestwire.Exit{
				Code: guestwire.CodeKilled, Signal: int(syscall.SIGKILL),
				Message: "The command ended when the sandbox slept, moved or restarted without its memory.",
			}
		}
		// Mask credentials again, because the guest that wrote the file may have masked fewer of them.
		record.Args = redact.Args(record.Args)
		maskExit(record.Exit)
		j.add(record)
	}
	j.rewrite()
	return j
}

// parse skips lines that it cannot read, such as one that was cut short by a crash.
func parse(r io.Reader) (records []guestwire.Record) {
	var lines []line
	scanner := bufio.NewScanner(io.LimitReader(r, maxFileBytes))
	scanner.Buffer(nil, maxLineBytes)
	for scanner.Scan() {
		var next line
		if json.Unmarshal(scanner.Bytes(), &next) != nil || next.Number <= 0 {
			continue
		}
		next.Args = abridge(next.Args)
		if i, found := slices.BinarySearchFunc(lines, next.Number, func(l line, number int) int { return l.Number - number }); found {
			lines[i] = next
		} else if i == len(lines) {
			lines = append(lines[max(0, len(lines)+1-guestwire.MaxRecords):], next)
		}
	}
	for _, l := range lines {
		records = append(records, l.Record)
	}
	return records
}

func (e *Entry) encode() []byte {
	text, _ := json.Marshal(line{e.number, e.record})
	return append(text, '\n')
}

// keep appends an entry to the file. It reopens the file each time, so that a checkpoint of the sandbox's memory holds
// no open descriptor for it.
func (j *Journal) keep(entry *Entry) {
	if j.path == "" {
		return
	}
	text := entry.encode()
	if j.appended += len(text); j.appended > maxAppendedBytes {
		j.rewrite()
	} else {
		_ = write(j.path, os.O_APPEND, text)
	}
}

func (j *Journal) rewrite() {
	var text bytes.Buffer
	for _, entry := range j.entries {
		text.Write(entry.encode())
	}
	j.appended = 0
	if write(j.path+".new", os.O_TRUNC, text.Bytes()) == nil {
		_ = os.Rename(j.path+".new", j.path)
	}
}

func write(path string, flag int, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NONBLOCK|flag, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(text)
	return err
}
