package foldertar

import (
	"archive/tar"
	"encoding/hex"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// metadataPrefix starts the only extended attributes that are kept: a file's metadata in E2B's API.
	// Others can mean something to the node, as user.overlay.* and security.capability do.
	metadataPrefix = "user.e2b."
	// metadataRecord starts the key of the PAX record for one of them. The rest of its name and its value are in hex,
	// because a record cannot hold every byte, nor an empty value.
	metadataRecord = "PADDOCK.metadata."
	// maxMetadataBytes bounds one file's names, and its values, and so keeps its header within tar's limit.
	maxMetadataBytes = 16 << 10
)

// addMetadata adds an open file's metadata to its header. A file system that has none is no failure.
func addMetadata(fd int, header *tar.Header, buffer []byte) {
	n, err := unix.Flistxattr(fd, buffer[:maxMetadataBytes])
	if err != nil {
		return
	}
	left := maxMetadataBytes
	for name := range strings.SplitSeq(string(buffer[:n]), "\x00") {
		key, isMetadata := strings.CutPrefix(name, metadataPrefix)
		if !isMetadata {
			continue
		}
		if size, err := unix.Fgetxattr(fd, name, buffer[:maxMetadataBytes]); err == nil && size <= left {
			header.PAXRecords[metadataRecord+hex.EncodeToString([]byte(key))] = "0x" + hex.EncodeToString(buffer[:size])
			left -= size
		}
	}
}

// setMetadata sets as much as the file system takes, since a file is worth more than its metadata.
func setMetadata(fd int, header *tar.Header) {
	for record, text := range header.PAXRecords {
		if encoded, isMetadata := strings.CutPrefix(record, metadataRecord); isMetadata {
			key, keyErr := hex.DecodeString(encoded)
			if value, err := hex.DecodeString(strings.TrimPrefix(text, "0x")); err == nil && keyErr == nil {
				_ = unix.Fsetxattr(fd, metadataPrefix+string(key), value, 0)
			}
		}
	}
}
