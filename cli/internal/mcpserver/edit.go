package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// maxEdited limits a file's size before and after an edit, because the edit holds the whole file in memory.
const maxEdited = 8 << 20

var errTooLargeToEdit = fmt.Errorf("edit_file takes files of up to %d MiB, before and after; change this one with a command", maxEdited>>20)

type editInput struct {
	Path string `json:"path" jsonschema:"the file"`
	Old  string `json:"old_text" jsonschema:"the text to replace, exactly as it is in the file"`
	New  string `json:"new_text" jsonschema:"what to put in its place"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every occurrence"`
}

func (c *call) editFile(ctx context.Context, in editInput) (string, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	content, more, err := c.download(ctx, in.Path, 0, maxEdited)
	if err != nil {
		return "", err
	}
	if more {
		return "", errTooLargeToEdit
	}
	edited, report, err := in.apply(string(content))
	if err == nil {
		err = c.sandbox.Upload(ctx, in.Path, strings.NewReader(edited))
	}
	if err != nil {
		return "", err
	}
	return report, nil
}

func (in editInput) apply(content string) (edited, report string, err error) {
	if in.Old == "" {
		return "", "", errors.New("old_text is empty; to create or replace a whole file, use write_file")
	}
	// Models write \n whatever line endings the file has. If all its lines end in \r\n, convert the old and the new
	// text to match.
	if lines := strings.Count(content, "\n"); lines > 0 && strings.Count(content, "\r\n") == lines {
		withCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		in.Old, in.New = withCRLF.Replace(in.Old), withCRLF.Replace(in.New)
	}
	first, last, count := strings.Index(content, in.Old), strings.LastIndex(content, in.Old), strings.Count(content, in.Old)
	lineOf := func(index int) int { return 1 + strings.Count(content[:index], "\n") }
	switch {
	case first < 0:
		return "", "", errors.New("old_text is not in the file, which is unchanged; read the file again, and copy the text with its spaces and tabs")
	case first != last && !in.All:
		return "", "", fmt.Errorf("old_text occurs more than once, first on line %d and last on line %d, so the file is unchanged; "+
			"include more of the text around it, or set replace_all", lineOf(first), lineOf(last))
	case int64(len(content))+int64(count)*int64(len(in.New)-len(in.Old)) > maxEdited:
		return "", "", errTooLargeToEdit
	case count == 1:
		report = fmt.Sprintf("Replaced the text on line %d.", lineOf(first))
	default:
		report = fmt.Sprintf("Replaced %d occurrences, from line %d on.", count, lineOf(first))
	}
	return strings.ReplaceAll(content, in.Old, in.New), report, nil
}
