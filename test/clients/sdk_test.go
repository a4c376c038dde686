package clients_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// condaEnv installs programs from conda-forge for one test, and returns the folder that holds them.
func condaEnv(t *testing.T, packages string) (bin string) {
	require(t, "micromamba")
	prefix := t.TempDir() + "/env"
	labtest.Shell(t, os.Environ(), "micromamba create --quiet --yes --channel conda-forge --prefix "+prefix+" "+packages)
	return prefix + "/bin"
}

// upstreamSource returns the folder of the agent-sandbox module that test/upstream pins.
func upstreamSource(t *testing.T) string {
	return labtest.Shell(t, os.Environ(), `cd test/upstream; go mod download sigs.k8s.io/agent-sandbox; go list -m -f '{{.Dir}}' sigs.k8s.io/agent-sandbox`)
}

// inWarmSandboxes runs a program of testdata twice: against a plain starter, and against one whose own servers have the
// ports that the SDKs name. The program checks that it was given the sandbox SPARE, and ends by printing "done".
func inWarmSandboxes(t *testing.T, program string) {
	for name, command := range map[string]string{"alone": "", "beside the user's servers": labtest.UsersServers} {
		t.Run(name, func(t *testing.T) {
			ns, env, spare := labtest.NewWarmStarter(t, command)
			env = append(env, "NAMESPACE="+string(ns), "SPARE="+spare, "ROUTER=http://"+labtest.ForwardRouter(t))
			if output := labtest.Shell(t, env, "timeout 10m "+program); !strings.HasSuffix(output, "done") {
				t.Errorf("the program stopped early:\n%s", output)
			}
			expectNoClaims(t, ns)
		})
	}
}

func TestUpstreamsPythonSDK(t *testing.T) {
	python := condaEnv(t, "python=3.13 pip") + "/python -B"
	install := func(t *testing.T, packages string) string {
		dir := t.TempDir()
		labtest.Shell(t, os.Environ(), python+" -m pip install --quiet --no-compile --target "+dir+" kubernetes==37.0.2 "+packages)
		return dir
	}
	t.Run("0.2.1", func(t *testing.T) {
		inWarmSandboxes(t, "env PYTHONPATH="+install(t, "k8s-agent-sandbox==0.2.1")+" "+python+" test/clients/testdata/sdk_oldest.py")
	})

	published := install(t, "'k8s-agent-sandbox[grpc]==1.0.11' grpcio==1.85.1 protobuf==7.36.2")
	source := upstreamSource(t) + "/clients/python/agentic-sandbox-client:" + published
	for version, path := range map[string]string{"1.0.11": published, "the module's": source} {
		for _, runtime := range []string{"legacy", "sandboxd"} {
			t.Run(version+" "+runtime, func(t *testing.T) {
				inWarmSandboxes(t, "env PYTHONPATH="+path+" "+python+" test/clients/testdata/sdk_newest.py "+runtime)
			})
		}
	}
	t.Run("the manual's example", func(t *testing.T) {
		example := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(labtest.File(t, "docs/using.md"))[1]
		if output := labtest.Shell(t, append(os.Environ(), "EXAMPLE="+example, "PYTHONPATH="+published), python+` -c "$EXAMPLE"`); output != "42" {
			t.Errorf("got %q", output)
		}
	})
}

func TestUpstreamsTypeScriptSDK(t *testing.T) {
	bin, dir := condaEnv(t, "nodejs=22"), t.TempDir()
	example := regexp.MustCompile("(?s)```js\n(.*?)```").FindStringSubmatch(labtest.File(t, "docs/using.md"))[1]
	check(t, os.WriteFile(dir+"/example.mjs", []byte(example), 0o644))
	// Inside its own folder, the package can be imported by its name.
	labtest.Shell(t, append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH")),
		"cp -r --no-preserve=mode "+upstreamSource(t)+"/clients/typescript/agentic-sandbox-client/. test/clients/testdata/sdk.mjs "+dir+
			"; cd "+dir+"; npm ci --silent --ignore-scripts; npm run --silent build")
	inWarmSandboxes(t, bin+"/node "+dir+"/sdk.mjs")
	if output := labtest.Shell(t, os.Environ(), bin+"/node "+dir+"/example.mjs"); output != "42" {
		t.Errorf("the manual's example printed %q", output)
	}
}
