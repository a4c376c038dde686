package deploy

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"text/template"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/paddock-sandbox/paddock/internal/build/image"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/programs"
	"github.com/paddock-sandbox/paddock/lab/internal/run"
	"github.com/paddock-sandbox/paddock/lab/internal/standin"
)

// gatewayAPI is the Go module that holds the Gateway API's CRDs.
const gatewayAPI = "sigs.k8s.io/gateway-api@v1.6.3"

//go:embed gateway.yaml
var gatewayManifests string

// Gateway runs Traefik, with a Gateway that terminates TLS and accepts routes from every namespace.
func Gateway(ctx context.Context, lab *instance.Lab, cacheDir string) error {
	run.Progress("installing Traefik")
	tag, err := loadTraefik(ctx, lab, cacheDir)
	if err != nil {
		return err
	}
	var module struct{ Dir string }
	found, err := run.Output(exec.CommandContext(ctx, "go", "mod", "download", "-json", gatewayAPI))
	certificate, certificateErr := os.ReadFile(lab.Node.CertificateFile())
	key, keyErr := os.ReadFile(lab.Node.KeyFile())
	if err := errors.Join(err, json.Unmarshal([]byte(found), &module), certificateErr, keyErr); err != nil {
		return err
	}
	var manifests strings.Builder
	values := map[string]string{"Image": registry + "/traefik:" + tag, "Certificate": string(certificate), "Key": string(key)}
	if err := template.Must(template.New("").Parse(gatewayManifests)).Execute(&manifests, values); err != nil {
		return err
	}
	apply := lab.Tool(ctx, "kubectl", "apply", "--server-side", "--filename=-")
	apply.Stdin = strings.NewReader(manifests.String())
	for _, cmd := range []*exec.Cmd{
		lab.Tool(ctx, "kubectl", "apply", "--server-side", "--filename", filepath.Join(module.Dir, "config/crd/standard")),
		lab.Tool(ctx, "kubectl", "wait", "crd", "--all", "--for=condition=Established"),
		apply,
		lab.Tool(ctx, "kubectl", "wait", "gateway/lab", "--namespace=gateway", "--for=condition=Programmed", "--timeout", waitTimeout),
	} {
		if err := run.Quiet(cmd); err != nil {
			return withPods(ctx, lab, err)
		}
	}
	return nil
}

func loadTraefik(ctx context.Context, lab *instance.Lab, cacheDir string) (tag string, err error) {
	path, err := programs.Gateway(ctx, cacheDir)
	if err != nil {
		return "", err
	}
	// conda-forge's Traefik may be dynamically linked, so the image includes the C library.
	files, err := standin.CLibrary()
	program, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		return "", err
	}
	files["/traefik"] = image.Executable(program)
	spec := image.Spec{Arch: runtime.GOARCH, Files: files, Config: v1.Config{Entrypoint: []string{"/traefik"}, User: "65532:65532"}}
	return loadPart(ctx, lab, registry+"/traefik", spec, "lab")
}
