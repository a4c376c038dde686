package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// copied maps each pattern of source files to the chart folder that gets a copy of them.
var copied = map[string]string{
	"runtimeclasses/*.yaml":       "charts/paddock/charts/isolation/files/runtimeclasses",
	"seccomp/*.json":              "charts/paddock/charts/node/files/seccomp",
	"falco-rules/*.yaml":          "charts/paddock/files/falco",
	"charts/paddock/files/*.yaml": "charts/tenant/files/paddock",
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
	addresses, err := json.Marshal(egresswire.Metadata)
	return errors.Join(err, os.WriteFile("charts/paddock/charts/isolation/files/metadata-addresses.json", append(addresses, '\n'), 0o644))
}
