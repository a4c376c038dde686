package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/files/sparse"
)

func newCopyCommand(clusterFlags *clusterFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "cp [flags] (LOCAL NAME:PATH | NAME:PATH LOCAL)",
		Short: "Copy a file or a folder into or out of a sandbox",
		Long: `Copy a file or a folder. PATH means what it would to a command in the sandbox: it is
absolute or relative to the work folder, and may be anywhere that a command could reach.
As with cp, the source goes inside a target that is a folder or ends with a slash, and
FOLDER/. means a folder's contents. LOCAL may be - for a standard stream.
A folder keeps its modes and its files' holes. Links that lead out of it are left out,
and named on standard error. So is what cannot be read, and the exit code is then 125.
A single file that comes out is executable only if the file it replaces was.`,
		Example: `  paddock cp ./data my-box:data
  paddock cp my-box:/tmp/report.csv .`,
		Args: needs(2, 2, "name a source and a target", "./data my-box:data"),
		RunE: func(cmd *cobra.Command, args []string) error {
			fromBox, from := splitPlace(args[0])
			toBox, to := splitPlace(args[1])
			if (fromBox == "") == (toBox == "") || args[0] == "" || args[1] == "" {
				return errors.New("write one side as NAME:PATH and the other as a local path; start a local path that has a colon with ./")
			}
			return clusterFlags.withSandbox(cmd, fromBox+toBox, func(ctx context.Context, sandbox *client.Sandbox) error {
				c := copier{cmd, sandbox, showTransfer(cmd)}
				defer c.meter.stop()
				if toBox != "" {
					return c.upload(ctx, from, to)
				}
				return c.download(ctx, from, to)
			})
		},
	}
}

// splitPlace splits a NAME:PATH argument. For a local path, sandbox is empty.
func splitPlace(place string) (sandbox, file string) {
	if sandbox, file, found := strings.Cut(place, ":"); found && sandbox != "" && !strings.Contains(sandbox, "/") {
		return sandbox, file
	}
	return "", place
}

type copier struct {
	cmd     *cobra.Command
	sandbox *client.Sandbox
	meter   *meter
}

func (c copier) options() client.CopyOptions {
	return client.CopyOptions{
		Progress: c.meter.bytes.Store,
		Skipped: func(name string) {
			notify(c.cmd, "left out %q: it is a link that leads outside the folder, or a special file", name)
		},
		Unreadable: func(name, cause string) { notify(c.cmd, "cannot read %q: %.200s", name, oneLine(cause)) },
	}
}

func (c copier) upload(ctx context.Context, local, remote string) error {
	if local == "-" {
		return c.sandbox.Upload(ctx, remote, io.TeeReader(c.cmd.InOrStdin(), c.meter))
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if _, err := c.sandbox.ReadDir(ctx, remote); err == nil || remote == "" || strings.HasSuffix(remote, "/") {
		// Do not use path.Join: it would drop the ./ from ./~, which would then mean the home folder.
		remote = strings.TrimSuffix(cmp.Or(remote, "."), "/") + "/" + lastName(filepath.ToSlash(local))
	}
	if info.IsDir() {
		return c.sandbox.UploadDir(ctx, local, remote, c.options())
	}
	c.meter.total.Store(info.Size())
	return c.sandbox.Upload(ctx, remote, meteredFile{io.TeeReader(file, c.meter), info})
}

// lastName returns the name that a source gets when it is copied into a folder.
func lastName(source string) string {
	if name := path.Base(source); name != ".." && name != "/" {
		return name
	}
	return "."
}

// meteredFile keeps a wrapped file's Stat method, which Upload calls to see whether the file is executable.
type meteredFile struct {
	io.Reader
	info fs.FileInfo
}

func (f meteredFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (c copier) download(ctx context.Context, remote, local string) error {
	if local == "-" {
		return outcome(client.Result{}, c.sandbox.Download(ctx, remote, io.MultiWriter(c.cmd.OutOrStdout(), c.meter)))
	}
	// Choose the local path before asking whether the source is a folder. That answer comes from the untrusted sandbox,
	// so it must not affect where the copy is written.
	if info, err := os.Stat(local); (err == nil && info.IsDir()) || strings.HasSuffix(local, "/") {
		local = filepath.Join(local, lastName(remote))
	}
	err := c.downloadFile(ctx, remote, local)
	if _, fromSandbox := errors.AsType[*client.RequestError](err); !fromSandbox || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if folderErr := c.sandbox.DownloadDir(ctx, remote, local, c.options()); !errors.Is(folderErr, fs.ErrNotExist) && !errors.Is(folderErr, errors.ErrUnsupported) {
		return folderErr
	}
	return err
}

// downloadFile writes to a temporary file and renames it, so that a failed download leaves an existing file intact.
func (c copier) downloadFile(ctx context.Context, remote, local string) error {
	if resolved, err := filepath.EvalSymlinks(local); err == nil {
		local = resolved
	}
	info, err := os.Stat(local)
	target := &lateFile{path: filepath.Join(filepath.Dir(local), ".paddock-"+rand.Text()), mode: 0o666}
	replaces := err == nil && info.Mode().IsRegular()
	if replaces {
		target.mode = info.Mode().Perm()
	} else if err == nil && !info.IsDir() { // A device or a pipe, such as /dev/null, must be written in place.
		target.path, target.special = local, true
	}
	err = c.sandbox.Download(ctx, remote, io.MultiWriter(target, c.meter))
	if err == nil {
		// An empty download causes no write, so create the file here.
		_, err = target.Write(nil)
	}
	if target.file == nil {
		return err
	}
	if err = errors.Join(err, target.close()); target.special {
		return err
	}
	if replaces {
		_ = os.Chmod(target.path, target.mode) // This undoes the umask, on file systems that have modes.
	}
	if err == nil {
		err = os.Rename(target.path, local)
	}
	if err != nil {
		_ = os.Remove(target.path)
	}
	return err
}

// lateFile is a file that is created, with its parent folders, at the first write. A download that is refused therefore
// leaves nothing behind.
type lateFile struct {
	path string
	mode fs.FileMode
	// special is true for a device or a pipe, which must receive every byte. Any other file is written as a sparse
	// file.
	special bool
	file    *os.File
	holey   *sparse.Writer
}

func (f *lateFile) Write(p []byte) (n int, err error) {
	if f.file == nil {
		if err := os.MkdirAll(filepath.Dir(f.path), 0o777); err != nil {
			return 0, err
		}
		if f.file, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE, f.mode); err != nil {
			return 0, fmt.Errorf("write to %s: %w", filepath.Dir(f.path), errors.Unwrap(err))
		}
		f.holey = sparse.NewWriter(f.file)
	}
	if f.special {
		return f.file.Write(p)
	}
	return f.holey.Write(p)
}

func (f *lateFile) close() error { return errors.Join(f.holey.Finish(), f.file.Close()) }
