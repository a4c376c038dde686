package outside

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Each registry has one package, hoofbeat, with a function and a command of that name.

var wheelFiles = map[string]string{
	"hoofbeat.py": `def beats(count: int) -> str:
    return " ".join(["clop"] * count)


def main() -> None:
    print(beats(2), "from Python")
`,
	"hoofbeat-1.0.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: hoofbeat\nVersion: 1.0.0\n",
	"hoofbeat-1.0.0.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	"hoofbeat-1.0.0.dist-info/entry_points.txt": "[console_scripts]\nhoofbeat = hoofbeat:main\n",
	"hoofbeat-1.0.0.dist-info/RECORD": "hoofbeat.py,,\nhoofbeat-1.0.0.dist-info/METADATA,,\nhoofbeat-1.0.0.dist-info/WHEEL,,\n" +
		"hoofbeat-1.0.0.dist-info/entry_points.txt,,\nhoofbeat-1.0.0.dist-info/RECORD,,\n",
}

const npmFields = `"name": "hoofbeat", "version": "1.0.0", "bin": {"hoofbeat-js": "cli.js"}`

var npmFiles = map[string]string{
	"package/package.json": "{" + npmFields + "}\n",
	"package/index.js":     `exports.beats = (count) => Array(count).fill("clop").join(" ");` + "\n",
	"package/cli.js":       "#!/usr/bin/env node\n" + `console.log(require("./index.js").beats(2), "from Node");` + "\n",
}

const (
	goModule = "example.test/hoofbeat"
	goMod    = "module " + goModule + "\n\ngo 1.21\n"
)

var goFiles = map[string]string{
	goModule + "@v1.0.0/go.mod":  goMod,
	goModule + "@v1.0.0/main.go": "package main\n\nfunc main() { println(\"clop clop from Go\") }\n",
}

// packages returns the registries' files, by host and path.
func packages() (map[string][]byte, error) {
	const wheelPath, tarballPath = "/files/hoofbeat-1.0.0-py3-none-any.whl", "/-/hoofbeat-1.0.0.tgz"
	const versions = GoHost + "/" + goModule + "/@v/"
	wheel, wheelErr := zipOf(wheelFiles)
	tarball, tarballErr := tarballOf(npmFiles)
	module, moduleErr := zipOf(goFiles)
	integrity := sha512.Sum512(tarball)
	return map[string][]byte{
		PythonHost + wheelPath: wheel,
		PythonHost + "/simple/hoofbeat/index.html": fmt.Appendf(nil,
			`<!DOCTYPE html><a href="%s#sha256=%x">hoofbeat-1.0.0-py3-none-any.whl</a>`, wheelPath, sha256.Sum256(wheel)),

		NpmHost + tarballPath: tarball,
		NpmHost + "/hoofbeat": fmt.Appendf(nil,
			`{"name": "hoofbeat", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {%s, "dist": {"tarball": %q, "integrity": %q}}}}`,
			npmFields, "https://"+NpmHost+tarballPath, "sha512-"+base64.StdEncoding.EncodeToString(integrity[:])),

		versions + "list":        []byte("v1.0.0\n"),
		versions + "v1.0.0.info": []byte(`{"Version": "v1.0.0"}`),
		versions + "v1.0.0.mod":  []byte(goMod),
		versions + "v1.0.0.zip":  module,
	}, errors.Join(wheelErr, tarballErr, moduleErr)
}

func zipOf(files map[string]string) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file, err := archive.Create(name)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

func tarballOf(files map[string]string) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write([]byte(files[name])); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), compressed.Close())
	return out.Bytes(), err
}
