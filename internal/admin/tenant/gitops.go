package tenant

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/paddock-sandbox/paddock/internal/build/chart"
)

// Checkout is a folder in a Git working tree, laid out for the ApplicationSet in examples/argocd.
type Checkout string

// entry is what the ApplicationSet's generator reads.
type entry struct {
	Tenant string `json:"tenant"`
}

func filesOf(name string) []string {
	return []string{"agents/" + name + ".yaml", "agents/values/" + name + ".yaml"}
}

// Add writes and commits a tenant's two files, and leaves anything else that is staged out of the commit. If it fails,
// it removes the files again.
func (c Checkout) Add(ctx context.Context, spec *Spec) error {
	root, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer root.Close()
	files := filesOf(spec.Name)
	if found := present(root, files); len(found) > 0 {
		return fmt.Errorf("%s exists in %s; to change the tenant, use `paddock tenant update`, or edit %s", found[0], c, files[1])
	}
	listing, listingErr := yaml.Marshal(entry{spec.Name})
	values, valuesErr := yaml.Marshal(spec.values)
	if err := errors.Join(listingErr, valuesErr, root.MkdirAll("agents/values", 0o755)); err != nil {
		return err
	}
	err = errors.Join(root.WriteFile(files[0], listing, 0o644), root.WriteFile(files[1], values, 0o644))
	if err == nil {
		err = c.git(ctx, files, "add")
	}
	if err == nil {
		err = c.git(ctx, files, "commit", "--message", "Add the tenant "+spec.Name)
	}
	if err != nil {
		// Report the first error.
		_ = c.git(context.WithoutCancel(ctx), files, "rm", "--cached", "--force", "--ignore-unmatch")
		_, _ = root.Remove(files[0]), root.Remove(files[1])
	}
	return err
}

// Update commits a change to a tenant's values, if the request makes one. If it fails, it restores the file.
func (c Checkout) Update(ctx context.Context, request Request) (changed bool, err error) {
	if err := checkName(request.Name); err != nil {
		return false, err
	}
	root, err := c.open(ctx)
	if err != nil {
		return false, err
	}
	defer root.Close()
	files := filesOf(request.Name)[1:]
	text, err := root.ReadFile(files[0])
	if err != nil {
		return false, fmt.Errorf("check the tenant's name and the folder %s: %w", c, err)
	}
	if !c.isCommitted(ctx, files) {
		return false, fmt.Errorf("%s has changes that are not committed; commit or discard them first", files[0])
	}
	before, err := chart.ReadValues(filepath.Join(string(c), files[0]))
	if err != nil {
		return false, err
	}
	spec, err := request.renderOver(before)
	if err != nil || same(before, spec.values) {
		return false, err
	}
	if text, err = editYAML(text, before, spec.values); err != nil {
		return false, fmt.Errorf("%s: %w", files[0], err)
	}
	if err = root.WriteFile(files[0], text, 0o644); err == nil {
		err = c.git(ctx, files, "commit", "--message", "Update the tenant "+request.Name)
	}
	if err != nil {
		return false, errors.Join(err, c.git(context.WithoutCancel(ctx), files, "checkout", "HEAD"))
	}
	return true, nil
}

func (c Checkout) isCommitted(ctx context.Context, files []string) bool {
	return c.git(ctx, files, "ls-files", "--error-unmatch") == nil && c.git(ctx, files, "diff", "--quiet", "HEAD") == nil
}

// Remove commits the removal of a tenant's files. If it fails, it restores them.
func (c Checkout) Remove(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	root, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer root.Close()
	files := present(root, filesOf(name))
	if len(files) == 0 {
		return fmt.Errorf("there is no %s in %s; check the tenant's name and the folder", filesOf(name)[0], c)
	}
	if !c.isCommitted(ctx, files) {
		return fmt.Errorf("the files of tenant %s have changes that would be lost; commit or discard them first", name)
	}
	if err := c.git(ctx, files, "rm"); err != nil {
		return err
	}
	if err := c.git(ctx, files, "commit", "--message", "Remove the tenant "+name); err != nil {
		return errors.Join(err, c.git(context.WithoutCancel(ctx), files, "checkout", "HEAD"))
	}
	return nil
}

func (c Checkout) open(ctx context.Context) (*os.Root, error) {
	root, err := os.OpenRoot(string(c))
	if err == nil {
		if err = c.git(ctx, nil, "rev-parse", "--show-toplevel"); err == nil {
			return root, nil
		}
		_ = root.Close()
	}
	return nil, fmt.Errorf("--gitops must name a folder in a Git checkout: %w", err)
}

func present(root *os.Root, files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := root.Lstat(file)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func (c Checkout) git(ctx context.Context, files []string, args ...string) error {
	git := exec.CommandContext(ctx, "git", slices.Concat([]string{"-C", string(c)}, args, []string{"--"}, files)...)
	if output, err := git.CombinedOutput(); err != nil {
		return fmt.Errorf("git %s: %w\n%s", args[0], err, bytes.TrimSpace(output))
	}
	return nil
}
