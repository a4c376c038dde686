// Package upstream_test runs agent-sandbox's own, unmodified code against Paddock.
package upstream_test

import (
	"testing"

	"sigs.k8s.io/agent-sandbox/clients/go/sandbox"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestGoClient(t *testing.T) {
	ns, ctx := labtest.NewNamespace(t), t.Context()
	ns.Kubectl(t, "label", "namespace", string(ns), "paddock.dev/router-port-forward=true")
	ns.Apply(t, labtest.Example(t, "pool.yaml"))
	ns.Await(t, "sandboxwarmpool/python", "{.status.readyReplicas}", "1")
	spare := ns.Get(t, "sandboxes", "{.items[0].metadata.name}")

	// agent-sandbox's own manifests need RouterNamespace too.
	client, err := sandbox.NewClient(ctx, sandbox.Options{RouterNamespace: string(labtest.Release), Quiet: true})
	check(t, err)
	box, err := client.CreateSandbox(ctx, "python", string(ns))
	check(t, err)
	if box.SandboxName() != spare {
		t.Errorf("got the sandbox %s, want the warm %s", box.SandboxName(), spare)
	}

	result, err := box.Run(ctx, `python3 -c 'import sys; print(6*7); sys.exit("oops")'`)
	check(t, err)
	if want := (sandbox.ExecutionResult{Stdout: "42\n", Stderr: "oops\n", ExitCode: 1}); *result != want {
		t.Errorf("Run gave %+v, want %+v", *result, want)
	}

	const name, content = "100% a file.bin", "roan\x00\xffbay"
	check(t, box.Write(ctx, name, []byte(content)))
	read, err := box.Read(ctx, name)
	check(t, err)
	if string(read) != content {
		t.Errorf("Read gave %q, want %q", read, content)
	}
	entries, err := box.List(ctx, ".")
	check(t, err)
	if len(entries) != 1 || entries[0].Name != name || entries[0].Size != int64(len(content)) || entries[0].Type != sandbox.FileTypeFile {
		t.Errorf("List gave %+v, want only the file %q", entries, name)
	}
	for path, want := range map[string]bool{name: true, "absent": false} {
		if got, err := box.Exists(ctx, path); err != nil || got != want {
			t.Errorf("Exists(%q) gave %v, %v", path, got, err)
		}
	}

	check(t, box.Close(ctx))
	if claims := ns.Kubectl(t, "get", "sandboxclaims", "--output=name"); claims != "" {
		t.Errorf("Close left %s", claims)
	}
	ns.Kubectl(t, "wait", "pod/"+spare, "--for=delete", labtest.Patience)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
