package files

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// metadataPrefix starts the names of the extended attributes that hold a file's metadata. E2B's SDKs document it.
	metadataPrefix = "user.e2b."
	// maxAttributeBytes is Linux's limit on one attribute's value, and on the list of a file's attribute names.
	maxAttributeBytes = 64 << 10
)

// ErrNoMetadata means that a file was not written because its metadata could not be.
var ErrNoMetadata = errors.New("the file system does not take this metadata as extended attributes; send less, or none")

// Metadata returns what WriteOptions.Metadata or a command has stored with a file, or nil.
func (s *Service) Metadata(path string) (metadata map[string]string) {
	for _, name := range metadataNames(path) {
		value, err := readAttribute(func(into []byte) (int, error) { return unix.Getxattr(path, name, into) })
		if err != nil {
			continue // It has just been removed.
		}
		if metadata == nil {
			metadata = map[string]string{}
		}
		metadata[strings.TrimPrefix(name, metadataPrefix)] = value
	}
	return metadata
}

func metadataNames(path string) (names []string) {
	list, _ := readAttribute(func(into []byte) (int, error) { return unix.Listxattr(path, into) })
	for name := range strings.SplitSeq(list, "\x00") {
		if strings.HasPrefix(name, metadataPrefix) {
			names = append(names, name)
		}
	}
	return names
}

// readAttribute tries a small buffer first, since a listing reads the attributes of every entry.
func readAttribute(read func(into []byte) (int, error)) (string, error) {
	buffer := make([]byte, 256)
	n, err := read(buffer)
	if errors.Is(err, unix.ERANGE) {
		buffer = make([]byte, maxAttributeBytes)
		n, err = read(buffer)
	}
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

func addMetadata(path string, metadata map[string]string) error {
	for key, value := range metadata {
		if err := unix.Setxattr(path, metadataPrefix+key, []byte(value), 0); err != nil {
			return fmt.Errorf("%w (%v)", ErrNoMetadata, err) //nolint:errorlint // causeOf would keep only the errno.
		}
	}
	return nil
}

func replaceMetadata(path string, metadata map[string]string) error {
	for _, name := range metadataNames(path) {
		if err := unix.Removexattr(path, name); err != nil {
			return err
		}
	}
	return addMetadata(path, metadata)
}
