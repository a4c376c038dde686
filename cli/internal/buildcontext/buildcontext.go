// Package buildcontext packs the local files that a build's step copies.
package buildcontext

import (
	"archive/tar"
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

// Files is the set of local files that one Copy step sends to the build, as a tar archive.
type Files struct {
	// Source is the step's source path within the archive: the name of a single file, or "." for everything.
	Source string
	// Hash is the archive's SHA-256. It depends on the files' names, modes and content, but not on their times or
	// owners.
	Hash string

	entries []entry
}

type entry struct {
	local  string
	header *tar.Header
}

// Folder is a build context: the folder that a Dockerfile's COPY instructions read from.
type Folder struct {
	dir     string
	ignored *patternmatcher.PatternMatcher
}

// Open returns the build context at dir. It reads the folder's .dockerignore, if there is one.
func Open(dir string) (Folder, error) {
	var patterns []string
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Folder{}, err
	}
	file, err := os.Open(filepath.Join(dir, ".dockerignore"))
	if err == nil {
		defer file.Close()
		patterns, err = ignorefile.ReadAll(file)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Folder{}, err
	}
	ignored, err := patternmatcher.New(patterns)
	if err != nil {
		return Folder{}, fmt.Errorf(".dockerignore: %w", err)
	}
	return Folder{dir, ignored}, nil
}

// Match returns the files for the sources of a Dockerfile's COPY, which may have wildcards and cannot leave the folder.
func (f Folder) Match(sources []string) (*Files, error) {
	var found []string
	for _, source := range sources {
		matches, err := fs.Glob(os.DirFS(f.dir), path.Join(".", strings.TrimLeft(source, "/")))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		before := len(found)
		for _, match := range matches {
			local := filepath.Join(f.dir, match)
			// Refuse links that lead out of the folder, so that an untrusted Dockerfile cannot upload the user's other
			// files.
			target, err := filepath.EvalSymlinks(local)
			if err != nil || f.relative(target) == "" {
				return nil, fmt.Errorf("%s leads to no file inside %s; copy what it stands for into that folder", match, f.dir)
			}
			// A link must not bring in a file that .dockerignore leaves out.
			if f.hasAnythingAt(local) && f.hasAnythingAt(target) {
				found = append(found, local)
			}
		}
		// As in Docker, a wildcard may match nothing if the step has other sources.
		if len(found) == before && (len(sources) == 1 || !strings.ContainsAny(source, "*?[")) {
			return nil, fmt.Errorf("%s is not in %s, or .dockerignore leaves it out", source, f.dir)
		}
	}
	return f.collect(found)
}

// Take returns the files at a path that the user has typed. It may be anywhere, and no .dockerignore applies.
func Take(local string) (*Files, error) {
	return Folder{ignored: new(patternmatcher.PatternMatcher)}.collect([]string{local})
}

// relative returns a path relative to the folder, or "" if the path is outside it.
func (f Folder) relative(local string) string {
	if name, err := filepath.Rel(f.dir, local); err == nil && filepath.IsLocal(name) {
		return name
	}
	return ""
}

func (f Folder) isIgnored(local string) bool {
	name := f.relative(local)
	ignored, _ := f.ignored.MatchesOrParentMatches(name) // Open has already validated the patterns.
	return ignored && name != "" && name != "."
}

// hasAnythingAt reports whether the context includes a path. An ignored folder counts if a pattern that starts with "!"
// brings back something inside it.
func (f Folder) hasAnythingAt(top string) (found bool) {
	_ = filepath.WalkDir(top, func(local string, _ fs.DirEntry, _ error) error { // collect reports what cannot be read.
		if found = !f.isIgnored(local); found || !f.ignored.Exclusions() {
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

// collect lists and hashes one archive for the sources. A file goes at the archive's top level, and so do the contents
// of a folder.
func (f Folder) collect(sources []string) (*Files, error) {
	files := &Files{Source: "."}
	for _, source := range sources {
		top, err := filepath.EvalSymlinks(source)
		if err != nil {
			return nil, err
		}
		err = filepath.WalkDir(top, func(local string, item fs.DirEntry, err error) error {
			name, _ := filepath.Rel(top, local)
			switch {
			case err != nil || (name == "." && item.IsDir()):
				return err
			case name == ".":
				if name = filepath.Base(source); len(sources) == 1 {
					files.Source = name
				}
			case f.isIgnored(local) && item.IsDir() && !f.ignored.Exclusions():
				return filepath.SkipDir
			case f.isIgnored(local) || item.Type() == fs.ModeSocket:
				return nil
			}
			return files.add(local, filepath.ToSlash(name), item)
		})
		if err != nil {
			return nil, err
		}
	}
	sum := sha256.New()
	err := files.Pack(sum)
	files.Hash = hex.EncodeToString(sum.Sum(nil))
	return files, err
}

func (f *Files) add(local, name string, item fs.DirEntry) error {
	info, err := item.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(local)
	default:
		err = fmt.Errorf("%s is a device or a pipe, which cannot be copied; name it in .dockerignore", local)
	}
	f.entries = append(f.entries, entry{local, header})
	return err
}

// Pack writes the tar archive. If a file has changed since Hash was computed, Pack fails without writing the end of the
// archive.
func (f *Files) Pack(out io.Writer) error {
	sum, buffered := sha256.New(), bufio.NewWriterSize(out, 256<<10)
	archive := tar.NewWriter(io.MultiWriter(buffered, sum))
	for _, e := range f.entries {
		if err := e.pack(archive); err != nil {
			return fmt.Errorf("pack %s: %w", e.local, err)
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	if f.Hash != "" && f.Hash != hex.EncodeToString(sum.Sum(nil)) {
		return errors.New("the files to copy changed while they were read; run the command again")
	}
	return buffered.Flush()
}

func (e entry) pack(archive *tar.Writer) error {
	if err := archive.WriteHeader(e.header); err != nil || e.header.Typeflag != tar.TypeReg {
		return err
	}
	file, err := os.Open(e.local)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(archive, file)
	return err
}
