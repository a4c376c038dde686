package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tinyCheckout(t *testing.T) string {
	program := &fstest.MapFile{Data: []byte("package main\n\nfunc main() {}\n")}
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":                    {Data: []byte("module example.test/tiny\n\ngo 1.26\n")},
		"cmd/other/main.go":         program,
		"cmd/paddock-tiny/main.go":  program,
		"charts/paddock/Chart.yaml": {Data: []byte("appVersion: \"1.2.3\"\n")},
	}); err != nil {
		t.Fatal(err)
	}
	return dir
}

func startRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func publishTiny(t *testing.T, registry string) string {
	var out strings.Builder
	if err := publish(t.Context(), tinyCheckout(t), registry, "", supported, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPushesARunnableImageForEachArchitecture(t *testing.T) {
	repository := startRegistry(t) + "/team"
	printed := publishTiny(t, repository)
	reference := must(name.ParseReference(repository + "/tiny:1.2.3"))
	if want := reference.String() + "@" + must(remote.Head(reference)).Digest.String() + "\n"; printed != want {
		t.Errorf("printed %q, want %q", printed, want)
	}
	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		img := must(remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
		config := must(img.ConfigFile())
		if config.Architecture != arch || config.Config.User != "65532:65532" || !slices.Equal(config.Config.Entrypoint, []string{"/paddock-tiny"}) {
			t.Errorf("%s: config is %+v", arch, config)
		}
		files := tar.NewReader(mutate.Extract(img))
		if header := must(files.Next()); header.Name != "paddock-tiny" || header.Mode != 0o755 {
			t.Errorf("%s: the image holds %s with mode %o", arch, header.Name, header.Mode)
		}
		binary := must(elf.NewFile(bytes.NewReader(must(io.ReadAll(files)))))
		if binary.Machine != machine || binary.Section(".interp") != nil {
			t.Errorf("%s: want a static binary for %s, got one for %s", arch, machine, binary.Machine)
		}
	}
}

func TestAnotherCheckoutGivesTheSameDigest(t *testing.T) {
	registry := startRegistry(t)
	if first, second := publishTiny(t, registry), publishTiny(t, registry); first != second {
		t.Errorf("got %s and then %s", first, second)
	}
}

func TestRefusesBadNamesBeforeBuilding(t *testing.T) {
	// With no go on PATH, a name that slipped through fails at the build and is never dialled.
	t.Setenv("PATH", "")
	for _, bad := range []struct{ registry, tag string }{{"", ""}, {"team", ""}, {"https://127.0.0.1", ""}, {"127.0.0.1", "a b"}} {
		err := publish(t.Context(), tinyCheckout(t), bad.registry, bad.tag, supported, io.Discard)
		if err == nil || !strings.Contains(err.Error(), "--registry") {
			t.Errorf("%+v: got %v, want advice on the flags", bad, err)
		}
	}
}
