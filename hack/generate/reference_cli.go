package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	commandList = regexp.MustCompile(`(?m)^[A-Z]\w+ Commands:\n(?:  .*\n)+`)
	commandName = regexp.MustCompile(`(?m)^  (\S+)`)
)

// cliReference writes docs/cli.md. It builds the CLI and runs --help, so that package cli does not have to export its
// commands.
func cliReference() error {
	dir, err := os.MkdirTemp("", "paddock-cli")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "paddock")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./cmd/paddock").CombinedOutput(); err != nil {
		return fmt.Errorf("build the CLI: %w\n%s", err, output)
	}
	var page bytes.Buffer
	fmt.Fprintf(&page, "<!-- %s -->\n\n# CLI reference\n\nThe flags of `paddock` itself apply to every command. [Using sandboxes](using.md) is the guide.\n", generatedNotice)
	if err := writeHelp(&page, program); err != nil {
		return err
	}
	return os.WriteFile("docs/cli.md", page.Bytes(), 0o644)
}

func writeHelp(page *bytes.Buffer, program string, path ...string) error {
	output, err := exec.Command(program, append(path, "--help")...).Output()
	if err != nil {
		return fmt.Errorf("paddock %v --help: %w", path, err)
	}
	help, _, _ := strings.Cut(string(output), "\nGlobal Flags:")
	fmt.Fprintf(page, "\n## %s\n\n```text\n%s\n```\n", strings.Join(append([]string{"paddock"}, path...), " "), strings.TrimSpace(help))
	for _, match := range commandName.FindAllStringSubmatch(strings.Join(commandList.FindAllString(help, -1), ""), -1) {
		if name := match[1]; name != "help" && name != "completion" {
			if err := writeHelp(page, program, append(path, name)...); err != nil {
				return err
			}
		}
	}
	return nil
}
