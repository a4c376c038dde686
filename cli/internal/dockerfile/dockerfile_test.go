package dockerfile

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `ARG VERSION=3.13
FROM python:${VERSION} AS app
ARG VERSION
ENV SRC=src NAME="Zoë Ångström"
copy --chown=app --chmod=0640 $SRC/*.py "b.txt" /app/
RUN pip install a \
    # Comments may come between lines.
    b
SHELL ["bash", "-c"]
RUN <<EOF
echo 1
EOF
RUN cat >x <<'END'
$2
END
EXPOSE 80
CMD ["serve", "--port=80"]
`

func describe(t *testing.T, text string, args map[string]string) (lines []string) {
	t.Helper()
	file, err := Read(strings.NewReader(text), args)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range file.Steps {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %q %s %s %s", step.Kind, step.Args, strings.Join(step.Sources, ","), step.User, step.Mode)))
	}
	return append(append(lines, file.Notes...), file.Image)
}

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	want := []string{
		`Arg ["VERSION" "'3.12'"]`, `Env ["SRC" "src" "NAME" "\"Zoë Ångström\""]`, `Copy ["/app/"] src/*.py,b.txt app 0640`,
		`Run ["/bin/sh" "-c" "pip install a     b"]`, `Run ["bash" "-c" "echo 1\n"]`, `Run ["bash" "-c" "cat >x <<'END'\n$2\nEND"]`,
		`Cmd ["serve" "--port=80"]`, "line 16: EXPOSE has no effect, since the router reaches every port", "python:3.12",
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{"plain": sample, "Windows": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), "UTF-16": wide} {
		if got := describe(t, text, map[string]string{"VERSION": "3.12"}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n%s", name, strings.Join(got, "\n"))
		}
	}
}

func TestALineThatCannotBeHonouredIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"FROM node":                         "second FROM",
		"COPY --from=build /a /a":           "--from",
		"COPY --exclude=*.md . /a":          "--exclude",
		"COPY --chmod=u+x a /a":             "octal",
		"COPY $HOME/a /a":                   "$HOME",
		"COPY <<EOF /a\nx\nEOF":             "heredoc",
		"RUN --mount=type=secret,id=a true": "--secret",
		"RUN <<EOF\n#!/usr/bin/python\nEOF": "#!",
		"ADD https://example.test/a /a":     "download",
		"ADD a.tar.gz /a":                   "unpack",
		"ONBUILD RUN true":                  "ONBUILD",
		"RUNN true":                         "unknown instruction",
		"RUN":                               "no command",
		"RUN <<EOF":                         "unterminated",
		`ENV A="open`:                       "double-quote",
		"ENV NAME=Zo\xeb":                   "UTF-8",
	} {
		_, err := Read(strings.NewReader("FROM python\n\n"+line+"\n"), nil)
		if err == nil || !strings.HasPrefix(err.Error(), "line 3") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	if _, err := Read(strings.NewReader(sample), map[string]string{"VERSON": "3"}); err == nil {
		t.Error("a misspelt --build-arg was taken")
	}
}

func TestTheRecipesOfTheRepositoryAreHonouredInFull(t *testing.T) {
	for _, path := range []string{"images/base", "images/code-interpreter"} {
		text, _ := os.ReadFile("../../../" + path + "/Dockerfile")
		if file, err := Read(strings.NewReader(string(text)), nil); err != nil || len(file.Notes) > 0 {
			t.Errorf("%s: %v, %v", path, file, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add("FROM a\nRUN []\nCMD\n")
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := Read(strings.NewReader(text), nil); err == nil && file.Image == "" {
			t.Error("a file with no image was taken")
		}
	})
}
