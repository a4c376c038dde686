package containerd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/BurntSushi/toml"
)

// These are the CRI plugin's names in config version 2, and in version 3 and later.
const (
	pluginV2 = "io.containerd.grpc.v1.cri"
	pluginV3 = "io.containerd.cri.v1.runtime"
)

// config holds the parts of containerd's configuration that the installer needs. It leaves out what the installer
// itself has added.
type config struct {
	Version int
	// Imports is nil if the file has no such key.
	Imports *[]string

	// runtimes maps each runtime in the file and its imports to whether it uses systemd's cgroup driver.
	runtimes map[string]bool
}

func parse(text string) (config, error) {
	var file struct {
		Version int
		Imports *[]string
		Plugins map[string]toml.Primitive
	}
	known, err := toml.Decode(text, &file)
	c := config{Version: file.Version, Imports: file.Imports, runtimes: map[string]bool{}}
	for _, name := range []string{pluginV2, pluginV3} {
		var plugin struct {
			Containerd struct {
				Runtimes map[string]struct{ Options struct{ SystemdCgroup bool } }
			}
		}
		if section, found := file.Plugins[name]; found && err == nil {
			err = known.PrimitiveDecode(section, &plugin)
		}
		for handler, runtime := range plugin.Containerd.Runtimes {
			c.runtimes[handler] = runtime.Options.SystemdCgroup
		}
	}
	return c, err
}

// load parses the text of the file at path, and the files that it imports.
func load(path, text string) (config, error) {
	c, err := parse(text)
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	for _, pattern := range c.patterns(path) {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			if filepath.Base(file) == dropInName {
				continue
			}
			text, err := os.ReadFile(file)
			if err != nil {
				return c, err
			}
			imported, err := parse(string(text))
			if err != nil {
				return c, fmt.Errorf("%s: %w", file, err)
			}
			for handler, systemd := range imported.runtimes {
				c.runtimes[handler] = c.runtimes[handler] || systemd
			}
		}
	}
	return c, nil
}

// patterns returns the imports of the file at path, as absolute paths.
func (c config) patterns(path string) (patterns []string) {
	if c.Imports == nil {
		return nil
	}
	for _, pattern := range *c.Imports {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(filepath.Dir(path), pattern)
		}
		patterns = append(patterns, filepath.Clean(pattern))
	}
	return patterns
}

// importedDropIn returns a path for the installer's drop-in file that the config's existing imports already match, or
// "" if there is none.
func (c config) importedDropIn(path string) string {
	for _, pattern := range c.patterns(path) {
		dropIn := filepath.Join(filepath.Dir(pattern), dropInName)
		if matches, _ := filepath.Match(pattern, dropIn); matches && !strings.Contains(dropIn, "*") {
			return dropIn
		}
	}
	return ""
}

func (c config) usesSystemdCgroups() bool {
	for _, systemd := range c.runtimes {
		if systemd {
			return true
		}
	}
	return false
}

func (c config) plugin() string {
	if c.Version == 2 {
		return pluginV2
	}
	return pluginV3
}
