package podspec

import (
	"math/rand/v2"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"
	corev1 "k8s.io/api/core/v1"

	"github.com/paddock-sandbox/paddock/api"
)

// proxiedEnv returns the variables of a proxied sandbox's container, in order.
func proxiedEnv(t *testing.T, name string, container corev1.Container) []corev1.EnvVar {
	t.Helper()
	sandbox := withGuest(api.GuestInject, container)
	sandbox.Name = name
	pod, err := Settings{ClusterDomain: "cluster.local"}.Build(sandbox, &corev1.Namespace{}, Network{Proxied: true, Egress: "10.96.0.7"})
	if err != nil {
		t.Fatal(err)
	}
	return pod.Spec.Containers[0].Env
}

func valuesOf(env []corev1.EnvVar, name string) (values []string) {
	for _, variable := range env {
		if strings.EqualFold(variable.Name, name) {
			values = append(values, variable.Value)
		}
	}
	return values
}

func TestOnlyTheSandboxItselfAndServicesSkipTheProxy(t *testing.T) {
	long := strings.Repeat("a", 62) + "-tail"
	for name, hosts := range map[string]map[string]bool{
		"box": {"box": false, "10.244.0.9": false, "[fd00::9]": false, "0.0.0.0": false, "db.team.svc": false, "10.244.0.90": true, "dropbox.test": true},
		long:  {long[:62]: false},
		"dev": {"pkg.dev": true},
		"io":  {"example.io": true},
	} {
		env := proxiedEnv(t, name, corev1.Container{})
		direct := strings.ReplaceAll(valuesOf(env, "NO_PROXY")[0], "$("+envPodIPs+")", "10.244.0.9,fd00::9")
		proxyFor := (&httpproxy.Config{HTTPProxy: valuesOf(env, "HTTP_PROXY")[0], NoProxy: direct}).ProxyFunc()
		for host, want := range hosts {
			if proxy, err := proxyFor(&url.URL{Scheme: "http", Host: host + ":8003"}); err != nil || (proxy != nil) != want {
				t.Errorf("the sandbox %s reaches %s through %v (%v), with NO_PROXY=%s", name, host, proxy, err, direct)
			}
		}
	}
}

func TestATemplatesOwnVariablesWin(t *testing.T) {
	for _, name := range []string{"no_proxy", envNodeProxy, envGitConfig} {
		if len(valuesOf(proxiedEnv(t, "box", corev1.Container{}), name)) == 0 {
			t.Errorf("%s has no default", name)
		}
		env := proxiedEnv(t, "box", corev1.Container{Env: []corev1.EnvVar{{Name: name, Value: "own"}}})
		if got := valuesOf(env, name); !slices.Equal(got, []string{"own"}) {
			t.Errorf("%s is %q", name, got)
		}
	}
}

func TestGitReadsBackAnyFoldersName(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("not run: it needs git")
	}
	random, pieces := rand.New(rand.NewPCG(1, 0)), []string{"a", " ", "'", `"`, `\`, "=", "!", "$", "$(HOME)", "é", "\n"}
	for range 50 {
		folder := "/"
		for range 1 + random.IntN(6) {
			folder += pieces[random.IntN(len(pieces))]
		}
		env := proxiedEnv(t, "box", corev1.Container{WorkingDir: folder + "/", VolumeMounts: []corev1.VolumeMount{{MountPath: "/tmp"}, {MountPath: "/data"}}})
		git := exec.Command("git", "config", "--null", "--get-all", "safe.directory")
		asKubelet := strings.NewReplacer("$$", "$", "$(HOME)", "/root").Replace(valuesOf(env, envGitConfig)[0])
		git.Dir, git.Env = t.TempDir(), []string{"GIT_CONFIG_NOSYSTEM=1", envGitConfig + "=" + asKubelet}
		if got, err := git.CombinedOutput(); err != nil || string(got) != folder+"\x00/data\x00" {
			t.Fatalf("for %q, git has %q (%v)", folder, got, err)
		}
	}
}
