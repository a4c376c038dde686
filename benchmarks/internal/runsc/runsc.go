// Package runsc times a restore by runsc alone, with no Kubernetes. That is the lower bound for the time of a wake.
package runsc

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// program holds 256 MiB of random bytes, as the wake scenario's process does, and prints a line for each line of input.
const program = `import os
ballast = os.urandom(256 << 20)
while os.read(0, 1):
    os.write(1, b"%d\n" % len(ballast))`

const (
	answer  = "268435456\n"
	python  = "/usr/bin/python3"
	timeout = time.Minute
)

// flags are the runsc flags of the lab's nodes, but with networking and cgroups turned off.
var flags = []string{"--platform=systrap", "--oci-seccomp", "--systrap-disable-fast-path", "--network=none", "--ignore-cgroups"}

// Checkpoint is a saved Python process. Its directory is also the OCI bundle, and holds a private runsc state root.
type Checkpoint struct {
	dir  string
	made int
}

// Save starts the process, on a read-only view of this machine's files, and saves it.
func Save(ctx context.Context) (*Checkpoint, error) {
	_, runscErr := exec.LookPath("runsc")
	_, pythonErr := exec.LookPath(python)
	if err := errors.Join(runscErr, pythonErr); err != nil {
		return nil, err
	}
	if os.Geteuid() != 0 {
		return nil, errors.New("runsc needs root")
	}
	// Use /var/tmp because real snapshots are on disk, and /tmp is often in memory.
	dir, err := os.MkdirTemp("/var/tmp", "paddock-benchmark-")
	if err != nil {
		return nil, err
	}
	c := &Checkpoint{dir: dir}
	if err := c.save(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Checkpoint) save(ctx context.Context) error {
	spec, err := json.Marshal(map[string]any{
		"ociVersion": "1.0.0",
		"root":       map[string]any{"path": "/", "readonly": true},
		"process":    map[string]any{"args": []string{python, "-c", program}, "cwd": "/", "user": map[string]int{"uid": 1000, "gid": 1000}},
		"linux":      map[string]any{"namespaces": []map[string]string{{"type": "pid"}, {"type": "mount"}, {"type": "network"}}},
	})
	if err := errors.Join(err, os.WriteFile(c.path("config.json"), spec, 0o600), os.Mkdir(c.path("image"), 0o700)); err != nil {
		return err
	}
	return c.inNewSandbox(ctx, func(ctx context.Context, id string, awaitAnswer func() error) error {
		if err := c.run(c.command(ctx, "start", id)); err != nil {
			return err
		}
		if err := awaitAnswer(); err != nil {
			return err
		}
		return c.run(c.command(ctx, "checkpoint", "--image-path="+c.path("image"), id))
	})
}

// Restore returns the time from asking for a restore into a created sandbox until the process's first output.
func (c *Checkpoint) Restore(ctx context.Context) (took time.Duration, err error) {
	err = c.inNewSandbox(ctx, func(ctx context.Context, id string, awaitAnswer func() error) error {
		restored, began := make(chan error, 1), time.Now()
		// Run runsc in the background, because the process can print before runsc exits.
		go func() {
			restored <- c.run(c.command(ctx, "restore", "--detach", "--background", "--image-path="+c.path("image"), "--bundle="+c.dir, id))
		}()
		err := awaitAnswer()
		took = time.Since(began)
		return errors.Join(<-restored, err)
	})
	return took, err
}

// inNewSandbox creates a sandbox that has one line of input waiting, and deletes it after use.
func (c *Checkpoint) inNewSandbox(ctx context.Context, use func(ctx context.Context, id string, awaitAnswer func() error) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	c.made++
	id := fmt.Sprintf("%s-%d", filepath.Base(c.dir), c.made)
	stdin, input, inputErr := os.Pipe()
	output, stdout, outputErr := os.Pipe()
	for _, file := range []*os.File{stdin, input, output, stdout} {
		defer file.Close()
	}
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	if _, err := input.WriteString("\n"); err != nil {
		return err
	}
	create := c.command(ctx, "create", "--bundle="+c.dir, id)
	create.Stdin, create.Stdout = stdin, stdout
	defer func() { err = errors.Join(err, c.run(c.command(context.WithoutCancel(ctx), "delete", "--force", id))) }()
	if err := c.run(create); err != nil {
		return err
	}
	// Closing the pipe ends a read that would outlast the timeout.
	context.AfterFunc(ctx, func() { _ = output.Close() })
	return use(ctx, id, func() error {
		if line, err := bufio.NewReader(output).ReadString('\n'); line != answer {
			return errors.Join(fmt.Errorf("under plain runsc, Python printed %q", line), err)
		}
		return nil
	})
}

func (c *Checkpoint) command(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "runsc", slices.Concat([]string{"--root=" + c.path("root")}, flags, args)...)
}

// run sends cmd's stderr to a file. A pipe would block cmd.Run, because the sandbox keeps it open after runsc exits.
func (c *Checkpoint) run(cmd *exec.Cmd) error {
	log, err := os.Create(c.path("stderr"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	if err := cmd.Run(); err != nil {
		message, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%s: %w: %s", cmd, err, message)
	}
	return nil
}

func (c *Checkpoint) path(name string) string { return filepath.Join(c.dir, name) }

// Close removes the checkpoint.
func (c *Checkpoint) Close() {
	// Some versions of runsc leave an empty network namespace mounted in their root.
	_ = exec.Command("umount", c.path("root/null-netns")).Run()
	_ = os.RemoveAll(c.dir)
}
