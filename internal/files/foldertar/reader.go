package foldertar

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// trailerBytes is the length of the zeros that end any tar.
const trailerBytes = 1024

var errCutShort = fmt.Errorf("the archive is cut short: %w", io.ErrUnexpectedEOF)

// Check reads an archive to its end, and fails unless it is whole and well formed.
func Check(r io.Reader) error {
	for archive := newReader(r); ; {
		if item, err := archive.next(); item == nil {
			return err
		}
	}
}

// reader reads an archive, and validates each entry against the format before returning it.
type reader struct {
	source  *bufio.Reader
	content *tar.Reader
	entries int
	// open is the stack of folders from the root down to the folder of the latest entry.
	open []openLevel
	// The next piece must lie between these offsets.
	pieceFrom, pieceTo int64
}

type openLevel struct{ path, lastName string }

// item is an entry, or a piece of the file before it.
type item struct {
	*tar.Header
	// name is the last component of the path, and depth is the number of components. The root has depth 0.
	name  string
	depth int
	// sparseSize is the full size of a file that is stored in pieces. offset is a piece's position in its file.
	sparseSize, offset int64
}

func newReader(r io.Reader) *reader {
	source := bufio.NewReaderSize(r, bufferBytes)
	return &reader{source: source, content: tar.NewReader(source)}
}

// next returns nil and no error at the end of a whole archive.
func (r *reader) next() (*item, error) {
	header, err := r.content.Next()
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errCutShort
	} else if err != nil {
		return nil, err
	}
	for key := range header.PAXRecords {
		// Reject GNU sparse files, because archive/tar would expand a small entry to any length.
		if strings.HasPrefix(key, "GNU.sparse.") {
			return nil, failedAt(header.Name, errors.New("GNU's sparse files are not part of the format"))
		}
	}
	next := &item{Header: header}
	switch header.Typeflag {
	case typeEnd:
		return nil, r.checkEnd()
	case typePiece:
		err = r.checkPiece(next)
	case tar.TypeDir, tar.TypeReg, tar.TypeSymlink, tar.TypeLink, tar.TypeFifo, tar.TypeChar, tar.TypeBlock:
		if err = r.checkPlace(next); err == nil {
			err = r.checkContent(next)
		}
	default:
		err = fmt.Errorf("the entry has the unknown type %q", header.Typeflag)
	}
	if err != nil {
		return nil, failedAt(header.Name, err)
	}
	return next, nil
}

// checkEnd checks that only tar's trailer follows the end entry. It reads the source to EOF, because some sources
// report an error, such as a bad checksum, only then.
func (r *reader) checkEnd() error {
	rest, err := io.ReadAll(io.LimitReader(r.source, trailerBytes+1))
	switch {
	case err != nil:
		return err
	case len(rest) < trailerBytes || r.open == nil:
		return errCutShort
	case !bytes.Equal(rest, zeros[:trailerBytes]):
		return errors.New("the archive goes on after its end")
	}
	return nil
}

func (r *reader) checkPiece(piece *item) (err error) {
	piece.offset, err = strconv.ParseInt(piece.Name, 10, 64)
	if err != nil || piece.Size <= 0 || piece.offset < r.pieceFrom || piece.offset > r.pieceTo-piece.Size {
		return errors.New("the piece is not in its place in a file")
	}
	r.pieceFrom = piece.offset + piece.Size
	return nil
}

// checkPlace makes sure that the entry's parent is a folder of this archive, and that no name comes twice.
func (r *reader) checkPlace(entry *item) error {
	if r.open == nil {
		if entry.Name != rootName || entry.Typeflag != tar.TypeDir {
			return errors.New("the archive does not start with its folder")
		}
		r.open = []openLevel{{path: rootName}}
		return nil
	}
	if r.entries++; r.entries > MaxEntries {
		return errTooMany
	}
	if err := checkPath(entry.Name); err != nil {
		return err
	}
	entry.depth = strings.Count(entry.Name, "/") + 1
	entry.name = entry.Name[strings.LastIndexByte(entry.Name, '/')+1:]
	if entry.depth > len(r.open) || join(r.open[entry.depth-1].path, entry.name) != entry.Name {
		return errors.New("the entry does not follow its folder")
	}
	r.open = r.open[:entry.depth]
	parent := &r.open[entry.depth-1]
	if entry.name <= parent.lastName {
		return errors.New("the entry is repeated or out of order")
	}
	parent.lastName = entry.name
	if entry.Typeflag == tar.TypeDir {
		r.open = append(r.open, openLevel{path: entry.Name})
	}
	return nil
}

func (r *reader) checkContent(entry *item) (err error) {
	if text, sparse := entry.PAXRecords[sizeRecord]; sparse {
		entry.sparseSize, err = strconv.ParseInt(text, 10, 64)
		if err != nil || entry.sparseSize < 0 || entry.Size != 0 || entry.Typeflag != tar.TypeReg {
			return errors.New("the entry has a bad size")
		}
	}
	r.pieceFrom, r.pieceTo = 0, entry.sparseSize
	if entry.Typeflag == tar.TypeLink {
		return checkPath(entry.Linkname)
	}
	return nil
}

func checkPath(path string) error {
	if len(path) > MaxPathBytes || strings.Count(path, "/") >= MaxDepth {
		return errTooDeep
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." || name == ".." {
			return errors.New("the path is not a plain one inside the folder")
		}
	}
	return nil
}
