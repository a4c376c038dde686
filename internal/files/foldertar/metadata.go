package foldertar

import (
	"archive/tar"
	"encoding/hex"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// metadataPrefix starts the names of the only extended attributes that are kept, which hold a file's metadata for
	// E2B's API. Others are dropped because they can affect the node, as user.overlay.* and security.capability do.
	metadataPrefix = "user.e2b."
	// metadataRecord starts the key of the PAX record that stores one such attribute. The rest of the attribute's name
	// and its value are hex-encoded, and the value starts with "0x", because a PAX record cannot hold arbitrary bytes
	// or an empty value.
	metadataRecord = "PADDOCK.metadata."
	// maxMetadataBytes limits the total size of one file's attribute names, and separately that of its values. This
	// keeps the file's header within tar's size limit.
	maxMetadataBytes = 16 << 10
)

// addMetadata adds an open file's metadata to its header. It does nothing on a file system that has no extended
// attributes.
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

// setMetadata restores a file's metadata. It ignores errors, because restoring the file matters more than restoring its
// metadata.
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
