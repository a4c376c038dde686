package foldertar

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// chunkBytes is how much of a file is read at once, and so the size of the largest piece.
	chunkBytes = 1 << 20
	// blockBytes is the size of the smallest hole.
	blockBytes = 4096
	// A save that may skip files (Options.Skip) has little time. So it reads at most maxHugeBytes in total from files
	// larger than hugeFileBytes, and skips such a file if it would exceed that. Files whose holes the file system
	// reports do not count.
	hugeFileBytes, maxHugeBytes = 1 << 30, 64 << 30
)

var errTooLong = errors.New("it is too long to read in time")

var zeros [blockBytes]byte

// addFile adds a regular file to the archive. It finds the holes of a sparse file by looking for blocks of zeros,
// because gVisor does not report holes for files in a volume.
func (p *packer) addFile(e entry) error {
	header := e.header(tar.TypeReg)
	fd, err := openFile(e)
	if err != nil && e.stat.Size == 0 {
		return p.archive.WriteHeader(header)
	} else if err != nil {
		return unreadable{err}
	}
	defer unix.Close(fd)
	header.PAXRecords = map[string]string{}
	addMetadata(fd, header, p.buffer)
	if p.options.Skip != nil && e.stat.Size > hugeFileBytes && !showsHoles(fd, e.stat.Size) {
		if e.stat.Size > maxHugeBytes-p.hugeBytes {
			return unreadable{errTooLong}
		}
		p.hugeBytes += e.stat.Size
	}
	chunk, err := p.readChunk(fd, 0, e.stat.Size)
	if p.ctx.Err() != nil {
		return p.ctx.Err()
	} else if err != nil {
		return unreadable{err}
	}
	if e.stat.Size <= chunkBytes && runLength(chunk, false) == len(chunk) {
		return p.write(header, chunk)
	}
	header.PAXRecords[sizeRecord] = strconv.FormatInt(e.stat.Size, 10)
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	for offset := int64(0); len(chunk) > 0; {
		if err := p.addPieces(chunk, offset); err != nil {
			return err
		}
		offset = nextData(fd, offset+int64(len(chunk)), e.stat.Size)
		if chunk, err = p.readChunk(fd, offset, e.stat.Size); err != nil {
			return err
		}
	}
	return nil
}

// openFile opens a file for reading. If the caller owns the file but its mode forbids reading, it adds the read
// permission just long enough to open it.
func openFile(e entry) (int, error) {
	fd, err := openAt(e.parent, e.name, readFlags)
	if !isDenied(err) || int(e.stat.Uid) != os.Geteuid() {
		return fd, err
	}
	mode := permissionsOf(e.stat)
	if err := chmodAt(e.parent, e.name, mode|0o400); err != nil {
		return -1, err
	}
	fd, err = openAt(e.parent, e.name, readFlags)
	if restoreErr := chmodAt(e.parent, e.name, mode); restoreErr != nil && err == nil {
		return -1, errors.Join(restoreErr, unix.Close(fd))
	}
	return fd, err
}

func showsHoles(fd int, size int64) bool {
	hole, err := unix.Seek(fd, 0, unix.SEEK_HOLE)
	return err == nil && hole < size
}

// nextData returns the offset of the next data at or after offset, so that a hole need not be read. If the file system
// cannot report holes, it returns offset.
func nextData(fd int, offset, size int64) int64 {
	next, err := unix.Seek(fd, offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return size
	}
	return min(max(next, offset), size)
}

// readChunk returns less than a whole chunk only at the end of the file.
func (p *packer) readChunk(fd int, offset, size int64) ([]byte, error) {
	chunk := p.buffer[:min(chunkBytes, size-offset)]
	for filled := 0; filled < len(chunk); {
		switch n, err := unix.Pread(fd, chunk[filled:], offset+int64(filled)); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, err
		case n == 0:
			chunk = chunk[:filled]
		default:
			filled += n
		}
	}
	return chunk, p.ctx.Err()
}

func (p *packer) addPieces(chunk []byte, offset int64) error {
	for start := runLength(chunk, true); start < len(chunk); start += runLength(chunk[start:], true) {
		piece := chunk[start : start+runLength(chunk[start:], false)]
		header := &tar.Header{Typeflag: typePiece, Name: strconv.FormatInt(offset+int64(start), 10)}
		if err := p.write(header, piece); err != nil {
			return err
		}
		start += len(piece)
	}
	return nil
}

// runLength returns the length in bytes of the leading blocks of data that are all zeros (if holes is true), or that
// are not (if holes is false).
func runLength(data []byte, holes bool) (length int) {
	for length < len(data) {
		block := data[length:min(length+blockBytes, len(data))]
		if bytes.Equal(block, zeros[:]) != holes {
			break
		}
		length += len(block)
	}
	return length
}

func (p *packer) write(header *tar.Header, content []byte) error {
	header.Size = int64(len(content))
	if err := p.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := p.archive.Write(content)
	return err
}
