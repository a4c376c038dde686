package labtest

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// Paddock prepares the CLI that make build wrote.
func Paddock(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(testenv.Root(), "bin", "paddock"), args...)
}

// Doctor returns what `paddock doctor` does not call ok, as "status check: message", and its exit code.
func Doctor(t *testing.T, flags ...string) (complaints []string, exitCode int) {
	t.Helper()
	doctor := Paddock(append([]string{"doctor", "--output=json"}, flags...)...)
	doctor.Stderr = t.Output()
	output, err := doctor.Output()
	var report struct {
		Findings []struct{ Check, Status, Message string }
	}
	if json.Unmarshal(output, &report) != nil || len(report.Findings) == 0 {
		t.Fatalf("doctor gave no report: %v\n%s", err, output)
	}
	for _, f := range report.Findings {
		if f.Status != "ok" {
			complaints = append(complaints, f.Status+" "+f.Check+": "+f.Message)
		}
	}
	return complaints, doctor.ProcessState.ExitCode()
}

// AwaitCleanDoctor allows for pools and rollouts that are still settling.
func AwaitCleanDoctor(t *testing.T, flags ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if complaints, exitCode := Doctor(t, flags...); exitCode != 0 || len(complaints) > 0 {
			return errors.New(strings.Join(complaints, "\n"))
		}
		return nil
	})
}

// Follow runs the shell examples under one heading of a page, with the CLI on the path, and returns their output.
func Follow(t *testing.T, page, heading string, env ...string) (output string) {
	t.Helper()
	_, section, _ := strings.Cut(File(t, page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands under %q", page, heading)
	}
	for _, block := range blocks {
		output += Shell(t, append(os.Environ(), env...), "PATH=$PWD/bin:$PATH\n"+block[1]) + "\n"
	}
	return output
}

// Serve runs a program until the test ends, and returns the address that it says it listens on.
func Serve(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
	if address == "" {
		t.Fatalf("%s printed %q", cmd, line)
	}
	return address
}
