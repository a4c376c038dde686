package saveport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/internal/files/foldertar"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// variable matches a reference in a mount's subPathExpr.
var variable = regexp.MustCompile(`\$\([^)]+\)`)

var errNoSuchKey = errors.New("the pod keeps no folder with that key")

// inner returns the kept folders that are nested inside dir, relative to it. Each is saved in an archive of its own.
func (k *Keeper) inner(dir string) (paths []string) {
	for _, other := range k.options.Folders {
		if inside, ok := strings.CutPrefix(other, strings.TrimSuffix(dir, "/")+"/"); ok && inside != "" {
			paths = append(paths, inside)
		}
	}
	return paths
}

func (k *Keeper) sendKept(w http.ResponseWriter, r *http.Request) {
	dir, kept := k.options.Folders[r.URL.Query().Get(guestwire.KeyParam)]
	frozen := k.Frozen()
	if !kept {
		answer(w, errNoSuchKey)
		return
	} else if frozen == nil {
		answer(w, conflict("the sandbox is not frozen; freeze it first"))
		return
	}
	inner := k.inner(dir)
	w.Header().Set("Trailer", guestwire.TrailerError+", "+guestwire.TrailerSkipped)
	out := &whileFrozen{Writer: w, frozen: frozen}
	options := foldertar.Options{Exclude: func(name string) bool {
		return slices.Contains(inner, name) || files.IsDraft(name)
	}}
	var skipped int
	var first error
	if isLastChance(r) {
		options.Skip = func(cause error) { skipped, first = skipped+1, cmp.Or(first, cause) }
	}
	err := options.Pack(r.Context(), out, dir)
	if err == nil {
		if skipped > 0 {
			w.Header().Set(guestwire.TrailerSkipped, strconv.QuoteToASCII(fmt.Sprintf("%d in %s, such as %v", skipped, dir, first)))
		}
		return
	}
	err = fmt.Errorf("cannot save %s: %w", dir, err)
	slog.Error("cannot send a kept folder", "error", err)
	if out.began {
		w.Header().Set(guestwire.TrailerError, strconv.QuoteToASCII(err.Error()))
	} else {
		answer(w, err)
	}
}

// whileFrozen fails writes after a thaw, because the archive would no longer be a consistent copy of the folder.
type whileFrozen struct {
	io.Writer
	frozen context.Context
	began  bool
}

func (w *whileFrozen) Write(p []byte) (int, error) {
	if w.frozen.Err() != nil {
		return 0, conflict("the sandbox was thawed meanwhile")
	}
	w.began = true
	return w.Writer.Write(p)
}

func subPathsOf(r *http.Request) (paths []string) {
	for _, subPath := range r.URL.Query()[guestwire.SubPathParam] {
		paths = append(paths, path.Clean(variable.ReplaceAllStringFunc(subPath, func(reference string) string {
			return cmp.Or(os.Getenv(reference[2:len(reference)-1]), reference)
		})))
	}
	return paths
}

func (k *Keeper) takeKept(r *http.Request) error {
	key := r.URL.Query().Get(guestwire.KeyParam)
	dir, kept := k.options.Folders[key]
	if !kept {
		return errNoSuchKey
	}
	k.unpacking.Lock()
	defer k.unpacking.Unlock()
	if isDone(k.delivered) {
		return conflict("the guest has started, so its folders are no longer replaced")
	}
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = foldertar.UnpackAround(r.Context(), r.Body, dir, k.inner(dir), subPathsOf(r))
	}
	if err != nil {
		k.broken[key] = true
		return fmt.Errorf("cannot restore %s: %w", dir, err)
	}
	delete(k.broken, key)
	return nil
}
