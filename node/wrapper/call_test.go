//go:build linux

package wrapper

import (
	"slices"
	"strings"
	"testing"
)

var calls = []struct{ line, flags, command, rest, log string }{
	{"", "", "", "", ""},
	{"--version", "--version", "", "", ""},
	{"list", "", "list", "", ""},
	{"--root=/r --log=/b/log.json --log-format=json create --bundle /b id", "--root=/r --log=/b/log.json --log-format=json", "create", "--bundle /b id", "/b/log.json"},
	{"--log-format=json -debug kill --all id 9", "--log-format=json -debug", "kill", "--all id 9", ""},
	// What follows the command may be a tenant's words.
	{"--root=/r exec id start --log=/other/log.json", "--root=/r", "exec", "id start --log=/other/log.json", ""},
}

func TestACallIsSplitAtItsCommand(t *testing.T) {
	for _, want := range calls {
		c := parse(strings.Fields(want.line))
		if strings.Join(c.flags, " ") != want.flags || c.command != want.command || strings.Join(c.rest, " ") != want.rest || logFile(c.flags) != want.log {
			t.Errorf("%q: got flags %q, command %q, rest %q and log %q", want.line, c.flags, c.command, c.rest, logFile(c.flags))
		}
	}
}

func FuzzParseLosesNoArgument(f *testing.F) {
	for _, c := range calls {
		f.Add(c.line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		c := parse(slices.Clone(args))
		if strings.HasPrefix(c.command, "-") || slices.ContainsFunc(c.flags, func(flag string) bool { return !strings.HasPrefix(flag, "-") }) {
			t.Fatalf("%q: got flags %q and command %q", args, c.flags, c.command)
		}
		if slices.Equal(c.flags, args) {
			return // A call with no command is never rebuilt.
		}
		if got, want := c.args("--extra"), slices.Insert(slices.Clone(args), len(c.flags), "--extra"); !slices.Equal(got, want) {
			t.Errorf("with a flag added: got %q, want %q", got, want)
		}
		if got := c.args(); !slices.Equal(got, args) {
			t.Errorf("got %q, want %q", got, args)
		}
	})
}
