package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"unicode/utf8"
)

type readInput struct {
	Path   string `json:"path" jsonschema:"the file"`
	Offset int64  `json:"offset,omitempty" jsonschema:"the byte to start at"`
	Base64 bool   `json:"base64,omitempty" jsonschema:"return the bytes as base64, even those of text or an image"`
}

func (c *call) readFile(ctx context.Context, in readInput) (string, error) {
	if in.Offset < 0 {
		return "", errors.New("offset must not be negative")
	}
	content, more, err := c.download(ctx, in.Path, in.Offset, maxText)
	if err != nil {
		return "", err
	}
	var note string
	if in.Offset == 0 && !in.Base64 && looksLikeImage(content) {
		whole, tooLarge := content, more
		if more {
			if whole, tooLarge, err = c.download(ctx, in.Path, 0, maxImageFile); err != nil {
				return "", err
			}
		}
		if tooLarge {
			return "", fmt.Errorf("the image is over %d MiB; scale it down with a command, or set base64 to read its bytes", maxImageFile>>20)
		}
		var caption string
		if c.image, caption, err = showImage(whole); !errors.Is(err, errBadImage) {
			return caption, err
		}
		note = fmt.Sprintf("\n[%v]", err)
	}
	return describePage(content, in, more) + note, nil
}

func describePage(page []byte, in readInput, more bool) string {
	content := page
	// If the page ends in the middle of a UTF-8 character, leave that character for the next page.
	for cut := 1; more && cut < utf8.UTFMax && !utf8.Valid(content); cut++ {
		if shorter := page[:len(page)-cut]; utf8.Valid(shorter) {
			content = shorter
		}
	}
	text := string(content)
	if in.Base64 || !utf8.Valid(content) || bytes.Contains(content, []byte{0}) {
		text = "[base64]\n" + base64.StdEncoding.EncodeToString(content)
	}
	if more {
		text += fmt.Sprintf("\n[there is more: read again with offset %d]", in.Offset+int64(len(content)))
	}
	return cmp.Or(text, "[empty]")
}

// download returns up to size bytes of a file from an offset, and whether the file has more.
func (c *call) download(ctx context.Context, path string, offset int64, size int) (content []byte, more bool, err error) {
	page := window{skip: offset, size: size}
	if err = c.sandbox.Download(ctx, path, &page); errors.Is(err, errWindowFull) {
		return page.bytes, true, nil
	}
	return page.bytes, false, err
}

type writeInput struct {
	Path    string `json:"path" jsonschema:"the file"`
	Content string `json:"content" jsonschema:"all of its content"`
	Base64  bool   `json:"base64,omitempty" jsonschema:"whether the content is base64"`
}

func (c *call) writeFile(ctx context.Context, in writeInput) (_ string, err error) {
	content := []byte(in.Content)
	if in.Base64 {
		if content, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return "", fmt.Errorf("the content is not base64: %w", err)
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.sandbox.Upload(ctx, in.Path, bytes.NewReader(content)); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes.", len(content)), nil
}

type listInput struct {
	Path string `json:"path,omitempty" jsonschema:"the folder; the work folder by default"`
}

func (c *call) listFiles(ctx context.Context, in listInput) (string, error) {
	entries, err := c.sandbox.ReadDir(ctx, in.Path)
	if err != nil {
		return "", err
	}
	var listing ends
	for _, entry := range entries {
		if entry.IsDir {
			fmt.Fprintf(&listing, "%q/\n", entry.Name)
		} else {
			fmt.Fprintf(&listing, "%q %d\n", entry.Name, entry.Size)
		}
	}
	return cmp.Or(listing.String(), "[empty]"), nil
}
