package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/cli/internal/buildcontext"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/apikey"
	"github.com/paddock-sandbox/paddock/internal/wire/buildwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

func (f *templateFlags) build(cmd *cobra.Command, clusterFlags *clusterFlags) error {
	p, err := f.plan()
	if err != nil {
		return err
	}
	for _, note := range p.notes {
		notify(cmd, "%s: %s", f.file, note)
	}
	build := &v1alpha1.SandboxBuild{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "SandboxBuild"},
		Spec:     v1alpha1.SandboxBuildSpec{Template: f.name, Settings: f.settings, Recipe: &p.Recipe},
	}
	prefix := f.name[:min(len(f.name), 48)] + "-"
	if f.yaml {
		if len(p.files) > 0 {
			notify(cmd, "this build can run only after the same command without -o has uploaded its files")
		}
		// A build's spec is immutable, so name it after the spec's hash. A changed spec then makes a new build.
		text, _ := json.Marshal(build.Spec)
		build.Namespace, build.Name = clusterFlags.overrides.Context.Namespace, prefix+apikey.Hash(string(text))[:10]
		return printYAML(cmd, build)
	}
	kube, cluster, err := clusterFlags.connectWithKube(cmd)
	if err != nil {
		return err
	}
	if err := uploadBuildFiles(cmd, clusterFlags, cluster, p.files); err != nil {
		return err
	}
	// Creation timestamps have only whole seconds, and the queue breaks ties by name. So put the exact time in the
	// name.
	build.Namespace, build.Name = cluster.namespace, prefix+strconv.FormatInt(time.Now().UnixMicro(), 36)
	if err := kube.Create(cmd.Context(), build); err != nil {
		return err
	}
	if err := followBuild(cmd, kube, build, cmd.ErrOrStderr()); err != nil {
		return err
	}
	f.announce(cmd, cluster.namespace)
	return nil
}

// uploadBuildFiles uploads the archives that the registry does not have yet. Even with no archives it makes one
// request, so that it fails early if the namespace cannot run builds.
func uploadBuildFiles(cmd *cobra.Command, clusterFlags *clusterFlags, c *cluster, archives []*buildcontext.Files) error {
	transport, err := routerconn.New(c.config, routerconn.Options{URL: clusterFlags.routerURL, Namespace: clusterFlags.routerNamespace})
	if err != nil {
		return err
	}
	defer transport.Close()
	router, err := routerconn.WithIdentity(c.config, transport)
	if err != nil {
		return err
	}
	call := func(method, hash string, body io.Reader) (present bool, err error) {
		return callBuildFiles(cmd.Context(), router, method, url.Values{buildwire.NamespaceParam: {c.namespace}, buildwire.HashParam: {hash}}, body)
	}
	if _, err := call(http.MethodGet, buildwire.NoHash, nil); err != nil {
		return err
	}
	for _, files := range archives {
		if present, err := call(http.MethodGet, files.Hash, nil); err != nil {
			return err
		} else if present {
			continue
		}
		archive, packed := io.Pipe()
		progress := showTransfer(cmd)
		go func() { packed.CloseWithError(files.Pack(io.MultiWriter(packed, progress))) }()
		_, err := call(http.MethodPut, files.Hash, archive)
		if progress.stop(); err != nil {
			return fmt.Errorf("upload the files to copy: %w", err)
		}
	}
	return nil
}

func callBuildFiles(ctx context.Context, router http.RoundTripper, method string, query url.Values, body io.Reader) (present bool, err error) {
	request, err := http.NewRequestWithContext(ctx, method, routerconn.BaseURL+buildwire.FilesPath+"?"+query.Encode(), body)
	if err != nil {
		return false, err
	}
	response, err := router.RoundTrip(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if refused := routerwire.ReadError(response); refused != nil {
		return false, errors.New(refused.Detail)
	} else if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("the router's address answered %s", response.Status)
	}
	var answer buildwire.Presence
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer.Present, err
}

// followBuild prints a build's log until the build ends. It returns an error if the build fails or is cancelled.
func followBuild(cmd *cobra.Command, kube kubeclient.Client, build *v1alpha1.SandboxBuild, out io.Writer) error {
	key, template := kubeclient.ObjectKeyFromObject(build), build.Spec.Template
	var shown int64
	for began, told := time.Now(), false; ; {
		lines, missed := build.Status.LogFrom(shown)
		if shown += missed + int64(len(lines)); missed > 0 {
			notify(cmd, "%d lines are left out", missed)
		}
		for _, line := range lines {
			fmt.Fprintln(out, harmless(line))
		}
		switch {
		case build.Status.Phase == v1alpha1.BuildSucceeded:
			return nil
		case build.Status.Phase == v1alpha1.BuildFailed:
			return fmt.Errorf("the build of %s failed, and the template is as it was: %s", template, build.Status.Message)
		case build.Status.Phase == "" && !told && time.Since(began) > 3*time.Second:
			notify(cmd, "waiting for the build's turn; see `kubectl get sandboxbuilds -n %s`", key.Namespace)
			told = true
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-cmd.Context().Done():
			notify(cmd, "the build carries on; follow it with `paddock template logs -n %s %s`, or cancel it with `kubectl delete sandboxbuild -n %[1]s %[3]s`", key.Namespace, template, key.Name)
			return context.Cause(cmd.Context())
		}
		// A build survives an outage of the API server, so keep polling after errors that may be temporary.
		var now v1alpha1.SandboxBuild
		if err := kube.Get(cmd.Context(), key, &now); err == nil {
			build = &now
		} else if apierrors.IsNotFound(err) {
			return fmt.Errorf("someone cancelled the build of %s", template)
		} else if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return err
		}
	}
}
