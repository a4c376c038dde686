package standin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
)

// These directories hold the Dockerfiles of the real images. The stand-ins use the other files there unchanged.
const baseRecipe, interpreterRecipe = "images/base", "images/code-interpreter"

// baseAddition returns what turns the Python stand-in into a stand-in for the "base" template's image.
func baseAddition(ctx context.Context, checkout, cacheDir string) (addition, error) {
	node, nodeErr := programs.NodeJS(ctx, cacheDir)
	sudo, sudoErr := programs.Sudo(ctx, cacheDir)
	sudoers, err := os.ReadFile(filepath.Join(checkout, baseRecipe, "sudoers"))
	return addition{input: node + sudo + string(sudoers), apply: func(spec *image.Spec) error {
		addUser(spec)
		return errors.Join(addNode(spec, node), addSudo(spec.Files, sudo, sudoers))
	}}, errors.Join(nodeErr, sudoErr, err)
}

func addUser(spec *image.Spec) {
	for _, path := range []string{"/etc/passwd", "/etc/group"} {
		spec.Files[path] = image.File{Mode: 0o644, Data: []byte(strings.ReplaceAll(string(spec.Files[path].Data), "sandbox", "user"))}
	}
	delete(spec.Files, "/home/sandbox")
	spec.Files["/home/user"] = image.File{Mode: fs.ModeDir | 0o755, Owner: 1000}
	spec.Files["/home/user/workspace"] = spec.Files["/home/user"]
	spec.Files["/workspace"] = image.Link("/home/user/workspace")
	spec.Files["/home/user/.profile"] = image.File{Mode: 0o644, Owner: 1000, Data: []byte("# A login shell reads this file.\n")}
	spec.Config.Env[0] = strings.Replace(defaultPath, "=", "=/home/user/.local/bin:", 1)
	spec.Config.Env = append(spec.Config.Env, "NPM_CONFIG_PREFIX=/home/user/.local")
}

// addSudo adds sudo from its unpacked Debian package, with the settings that the package's install scripts would write.
func addSudo(files image.Files, unpacked string, sudoers []byte) error {
	err := copyTree(files, unpacked+"/usr", "/usr", func(name string) bool { return name != "share" && name != "include" })
	files["/usr/bin/sudo"] = image.File{Mode: 0o755, Setuid: true, Data: files["/usr/bin/sudo"].Data}
	files["/etc/sudoers"] = image.File{Mode: 0o440, Data: sudoers}
	files["/etc/pam.d/sudo"] = image.File{Mode: 0o644, Data: []byte(
		"auth required pam_permit.so\naccount required pam_permit.so\nsession required pam_permit.so\n")}
	modules, _ := filepath.Glob("/lib/*/security/pam_permit.so")
	for _, module := range modules {
		err = errors.Join(err, copyFromHost(files, module))
	}
	return err
}

// interpreterAddition returns what turns the Python stand-in into a stand-in for the "code-interpreter" template's
// image.
func interpreterAddition(ctx context.Context, checkout, cacheDir string) (addition, error) {
	base, err := baseAddition(ctx, checkout, cacheDir)
	if err != nil {
		return addition{}, err
	}
	recipe, kernels := filepath.Join(checkout, interpreterRecipe), image.Files{}
	packages, packagesErr := programs.Requirements(ctx, cacheDir, filepath.Join(recipe, "requirements.txt"))
	charts, chartsErr := programs.Charts(ctx, cacheDir)
	all := func(string) bool { return true }
	err = copyTree(kernels, filepath.Join(recipe, "kernels"), "/usr/local/share/jupyter/kernels", all)
	contents := map[string]string{}
	for path, file := range kernels {
		contents[path] = string(file.Data)
	}
	return addition{input: fmt.Sprint(base.input, packages, charts, contents), apply: func(spec *image.Spec) error {
		// Python wheels expect the system to provide the C++ standard library.
		library, err := filesOf(map[string]string{"libstdc++6": ""})
		maps.Copy(spec.Files, library)
		maps.Copy(spec.Files, kernels)
		return errors.Join(
			err, base.apply(spec),
			copyTree(spec.Files, packages, sitePackages, func(name string) bool { return name != "bin" && name != "share" }),
			copyFile(spec.Files, filepath.Join(packages, "bin/deno"), "/usr/local/bin/deno"),
			// The real image lacks E2B's package for charts, so here Python finds it only through PYTHONPATH.
			copyTree(spec.Files, charts, "/opt/charts", all))
	}}, errors.Join(packagesErr, chartsErr, err)
}
