package main

import (
	"errors"
	"os"
	"path/filepath"
)

// copied maps the files that have their single source at the top of the repository to their folder in the chart.
var copied = map[string]string{
	"runtimeclasses/*.yaml": "charts/paddock/charts/isolation/files/runtimeclasses",
	"seccomp/*.json":        "charts/paddock/charts/node/files/seccomp",
}

func copies() error {
	for pattern, dir := range copied {
		sources, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
			return err
		}
		for _, source := range sources {
			text, err := os.ReadFile(source)
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(dir, filepath.Base(source)), text, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}
