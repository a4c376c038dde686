package testenv

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func (c *Cluster) program(name string, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(c.Env.BinaryAssetsDirectory, name), args...)
}

// RunControllers runs the named controllers of the real kube-controller-manager until Stop. Call it once.
func (c *Cluster) RunControllers(names ...string) error {
	dir, err := os.MkdirTemp("", "paddock-controllers-")
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(dir, "kubeconfig")
	manager := c.program("kube-controller-manager", "--kubeconfig="+kubeconfig, "--controllers="+strings.Join(names, ","),
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000")
	if err = os.WriteFile(kubeconfig, c.Env.KubeConfig, 0o600); err == nil {
		err = manager.Start()
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	c.stopControllers = func() {
		_ = manager.Process.Kill()
		_ = manager.Wait()
		_ = os.RemoveAll(dir)
	}
	return nil
}

// InstallFromChart creates what the named templates of Paddock's chart render to for a release in namespace.
// An argument that starts with -- is a flag for helm.
func (c *Cluster) InstallFromChart(namespace string, templates ...string) error {
	helm := c.program("helm", "template", "paddock", filepath.Join(Root(), "charts/paddock"), "--namespace", namespace)
	for _, template := range templates {
		if !strings.HasPrefix(template, "--") {
			template = "--show-only=" + template
		}
		helm.Args = append(helm.Args, template)
	}
	helm.Stderr = os.Stderr
	rendered, err := helm.Output()
	if err != nil {
		return fmt.Errorf("rendering the chart: %w", err)
	}
	for documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(rendered))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var object unstructured.Unstructured
		if err = errors.Join(err, yaml.Unmarshal(document, &object.Object)); err == nil && len(object.Object) > 0 {
			err = c.Client.Create(context.Background(), &object)
		}
		if err != nil {
			return err
		}
	}
}
