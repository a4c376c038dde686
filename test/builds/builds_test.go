// Package builds_test makes templates and volumes with the CLI, on a lab with two nodes.
package builds_test

import (
	"archive/tar"
	"encoding/base64"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const python = "registry.example.com/python:lab"

// user works in a namespace of their own, and in an empty folder.
type user struct {
	testing.TB
	ns  labtest.Namespace
	env []string
}

func newUser(t testing.TB) user {
	ns, env := labtest.NewStarter(t)
	return user{t, ns, append(env, "PYTHON="+python, "DIR="+t.TempDir())}
}

func newBuilder(t testing.TB) user {
	u := newUser(t)
	labtest.AllowBuilds(t, u.ns)
	return u
}

func (u user) run(script string) string {
	u.Helper()
	return labtest.Shell(u, u.env, `cd "$DIR"; `+script)
}

func (u user) prints(script, want string) {
	u.Helper()
	if got := u.run(script); got != want {
		u.Errorf("%s\nprinted %q, want %q", script, got, want)
	}
}

// fails runs one command, which must fail and say all of these things.
func (u user) fails(command string, wanted ...string) {
	u.Helper()
	got := u.run("if " + command + " 2>&1; then echo 'It succeeded.'; fi")
	if strings.HasSuffix(got, "It succeeded.") || slices.ContainsFunc(wanted, func(want string) bool { return !strings.Contains(got, want) }) {
		u.Errorf("%s\nshould fail with %q, and printed:\n%s", command, wanted, got)
	}
}

func (u user) leftNothing() {
	u.Helper()
	u.ns.Kubectl(u, "wait", "--for=delete", "sandboxes,pods", "--all", labtest.Patience)
}

func (u user) awaitLog(text string) {
	u.Helper()
	testenv.Eventually(u, func() error {
		if log := u.ns.Get(u, "sandboxbuilds", "{.items[*].status.log}"); !strings.Contains(log, `"`+text+`"`) {
			return fmt.Errorf("the log is %s", log)
		}
		return nil
	})
}

const withPackage = `paddock template create app --image $PYTHON --run 'pip install hoofbeat'`

func TestAWarmClaimOnTheOtherNodeImportsWhatWasInstalled(t *testing.T) {
	u := newBuilder(t)
	u.run("paddock allow python.example.test")
	t.Cleanup(func() { u.run("kubectl uncordon lab lab-2") })
	u.run("kubectl cordon lab-2; " + withPackage + " --pool 0; kubectl uncordon lab-2; kubectl cordon lab")
	if log := u.run(withPackage + " 2>&1"); strings.Count(log, "Reused") != 2 || strings.Contains(log, "Starting a sandbox") {
		t.Errorf("an unchanged build printed:\n%s", log)
	}
	u.prints(`paddock create --pool app job; paddock exec job -- python3 -c 'import hoofbeat, os; print(hoofbeat.beats(2), os.getuid())'`, "job\nclop clop 1000")
	sandbox := "sandbox/" + u.ns.Get(t, "sandboxclaim/job", "{.status.sandbox.name}")
	want := "warm lab-2 registry.example.com/builds/" + string(u.ns) + "@sha256:"
	if got := u.ns.Get(t, sandbox, `{.metadata.labels.agents\.x-k8s\.io/launch-type} {.status.nodeName} {.spec.podTemplate.spec.containers[0].image}`); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func BenchmarkUnchangedBuild(b *testing.B) {
	var first, again time.Duration
	for b.Loop() {
		u := newBuilder(b)
		u.run("paddock allow python.example.test")
		for _, total := range []*time.Duration{&first, &again} {
			began := time.Now()
			u.run(withPackage)
			*total += time.Since(began)
		}
		u.run("paddock template delete app")
		u.leftNothing()
	}
	b.ReportMetric(first.Seconds()/float64(b.N), "s/first")
	b.ReportMetric(again.Seconds()/float64(b.N), "s/again")
	b.ReportMetric(again.Seconds()/first.Seconds(), "again/first")
}

// lastLayer lists the entries of an image's last layer, as the registry has it.
func lastLayer(t *testing.T, image string) (entries []string) {
	repository, digest, _ := strings.Cut(strings.TrimPrefix(image, "registry.example.com/"), "@")
	const script = `get() { curl --silent --fail --cacert "$SSL_CERT_FILE" "https://registry.example.com/v2/$0/$1"; }
		get "blobs/$(get "manifests/$1" | grep -o 'sha256:[0-9a-f]*' | tail -n 1)" | gunzip | base64`
	layer := tar.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(labtest.Lab(t, "in", "--", "sh", "-euc", script, repository, digest))))
	for header, err := layer.Next(); err == nil; header, err = layer.Next() {
		entries = append(entries, strings.TrimSpace(fmt.Sprintf("%s %o %d:%d %s", header.Name, header.Mode, header.Uid, header.Gid, header.Linkname)))
	}
	return entries
}

func (u user) imageOf(template string) string {
	return u.ns.Get(u, "sandboxtemplate/"+template, "{.spec.podTemplate.spec.containers[0].image}")
}

func TestAnImageHasExactlyAStepsChanges(t *testing.T) {
	t.Parallel()
	u := newBuilder(t)
	u.run(`paddock template create app --image $PYTHON --pool 0 \
		--run 'rm /usr/bin/gzip && chown 12:34 /usr/bin/sed && chmod u+s /usr/bin/tar && ln /usr/bin/grep /usr/bin/search'`)
	want := []string{
		"usr/ 755 0:0", "usr/bin/ 755 0:0", "usr/bin/grep 755 0:0", "usr/bin/.wh.gzip 0 0:0", "usr/bin/search 755 0:0 usr/bin/grep",
		"usr/bin/sed 755 12:34", "usr/bin/tar 4755 0:0",
	}
	if got := lastLayer(t, u.imageOf("app")); !slices.Equal(got, want) {
		t.Errorf("the layer has:\n%s", strings.Join(got, "\n"))
	}
	u.prints(`paddock run --pool app -- sh -c 'cd /usr/bin; test ! -e gzip && test grep -ef search && stat -c "%a %u:%g" sed tar'`, "755 12:34\n4755 0:0")

	// gVisor leaves the ctime of an earlier step's file alone for both of these.
	u.run(`paddock template create later --from app --pool 0 --run 'touch /a /c' \
		--run "ln /a /b; python3 -c 'import os; os.setxattr(\"/c\", \"user.note\", b\"1\")'"`)
	if got := lastLayer(t, u.imageOf("later")); !slices.Contains(got, "b 644 0:0 a") || !slices.Contains(got, "c 644 0:0") {
		t.Errorf("the later layer has:\n%s", strings.Join(got, "\n"))
	}
}

func TestADockerfileIsBuiltChangedAndRolledOut(t *testing.T) {
	t.Parallel()
	u := newBuilder(t)
	u.run(`mkdir site; echo one >site/page; echo secret >site/.env; echo '**/.env' >.dockerignore; cat >Dockerfile <<EOF
FROM $PYTHON
RUN echo 'web:x:1234:1234::/home/web:/bin/sh' >>/etc/passwd && install -d -o 1234 /home/web && echo kept >/tmp/early; sleep 600 &
USER web
RUN cp /tmp/early ~/note
WORKDIR /srv/site
ENV PORT=8000
COPY --chown=web site .
CMD python3 -m http.server \$PORT
EOF`)
	const create = `paddock template create app -f Dockerfile --ready 'curl -s localhost:$PORT/page'`
	const look = `paddock run --pool app -- sh -c 'id -u; pwd; ls -A; cat ~/note; touch new; curl -s localhost:$PORT/page'`
	u.run(create)
	u.prints(look, "1234\n/srv/site\npage\nkept\none")

	u.ns.Await(t, "sandboxwarmpool/app", "{.status.readyReplicas}", "1")
	counts := u.run(`echo two >site/page
		kubectl get sandboxwarmpool app --watch --output 'jsonpath={.status.readyReplicas},' >counts & watch=$!
		` + create + ` 2>log; kill $watch; test "$(grep -c Reused log)" = 3; cat counts`)
	if strings.Contains(","+counts, ",0,") || strings.Contains(","+counts, ",,") {
		t.Errorf("the pool had these Ready spares: %s", counts)
	}
	u.prints(look, "1234\n/srv/site\npage\nkept\ntwo")

	image := u.imageOf("app")
	u.fails(create+` --run 'echo the cause; exit 3'`, "step 8 (RUN echo the cause; exit 3)", "code 3, after printing:\nthe cause")
	u.fails(create+` --start 'echo no such port; exit 1'`, "did not start", "no such port")
	if u.imageOf("app") != image || strings.Contains(u.ns.Get(t, "sandboxtemplate/app", "{.spec}"), "no such port") {
		t.Error("a failed build changed the template")
	}
	u.run("paddock template delete app")
	u.leftNothing()
}

func TestAStepUsesASecretThatNeitherItNorTheImageHolds(t *testing.T) {
	t.Parallel()
	u := newBuilder(t)
	u.run(`printf lab-index-token | paddock secret create index --host private-python.example.test --env INDEX_TOKEN
		paddock template create app --image $PYTHON --pool 0 --secret index \
		--run 'pip install --index-url https://lab:$INDEX_TOKEN@private-python.example.test/simple hoofbeat' \
		--run 'cat /proc/*/environ >/seen; ls -R /etc/paddock /var/run/secrets >>/seen 2>/dev/null; true'`)
	u.prints(`paddock run --pool app -- sh -c 'hoofbeat; grep -ac paddock_secret_index /seen; ! grep -a -e lab-index-token -e lab-registry-password -e config.json /seen'`,
		"clop clop from Python\n1")
}

func TestANamespaceCannotUseAnothersImage(t *testing.T) {
	t.Parallel()
	owner, other := newBuilder(t), newBuilder(t)
	owner.run("paddock template create app --image $PYTHON --pool 0 --run true")
	image := owner.imageOf("app")
	other.fails("paddock template create app --image "+image+" --run true", "belongs to another namespace")
	other.fails("paddock template create app --image "+image, "built in another namespace")
	other.fails("paddock template create app --image "+strings.Replace(image, "registry.example.com", "Registry.example.com:443", 1), "built in another namespace")
	other.fails("paddock template create python-sandbox-template --image $PYTHON --run true", "left alone")
	other.fails("kubectl run root --image $PYTHON", "Only sandboxes on gVisor or Kata may run as root")
	newUser(t).fails("paddock template create app --image $PYTHON --run true", "paddock.dev/allow-root=true")
}

func TestABuildThatHangsEnds(t *testing.T) {
	t.Parallel()
	u := newBuilder(t)
	u.fails("paddock template create app --image $PYTHON --run 'sleep 1d' --timeout 40s", "passed its limit of 40s")
	u.leftNothing()
	u.fails("kubectl get sandboxtemplate app", "not found")
}

func TestABuildThatFillsItsDiskEnds(t *testing.T) {
	u := newBuilder(t)
	labtest.Redeploy(t, "builder.limits.disk=300Mi", "builder.limits.upload=1Mi")
	u.fails("paddock template create app --image $PYTHON --run 'yes | head -c 2G >/large'", "more than the 300Mi")
	u.run("head -c 3M /dev/urandom >large")
	u.fails("paddock template create app --image $PYTHON --copy large:/", "over 1 MiB")
	u.leftNothing()
}

func TestABuildOutlastsItsClientAndItsBuilder(t *testing.T) {
	u := newBuilder(t)
	client := exec.Command("../../bin/paddock", "template", "create", "app", "--image", python, "--pool=0", "--run", "echo first | tee /first", "--run", "echo second; sleep 8")
	if client.Env = u.env; client.Start() != nil {
		t.Fatal("the CLI does not start; run make build")
	}
	u.awaitLog("second")
	_, _ = client.Process.Kill(), client.Wait()
	labtest.Release.Kubectl(t, "delete", "pod", "--selector=paddock.dev/component=builder", "--grace-period=0", "--force")
	if log := u.run("paddock template logs app"); !strings.Contains(log, "interrupted") || strings.Count(log, "\nfirst\n") != 1 {
		t.Errorf("the log is:\n%s", log)
	}
	u.leftNothing()
	u.prints("paddock run --pool app -- cat /first", "first")
}

func TestDeletingATemplateCancelsItsBuild(t *testing.T) {
	t.Parallel()
	u := newBuilder(t)
	u.run("paddock template create app --image $PYTHON --run 'echo begun; sleep 1d' >log 2>&1 &")
	u.awaitLog("begun")
	u.run("paddock template delete app")
	u.leftNothing()
	u.prints("grep -c 'someone cancelled' log", "1")
}

func TestATenantBringsAnImageAndLaterBuilds(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	name := string(u.ns)
	u.run("echo 'starter: {enabled: false}' >values.yaml; paddock tenant create " + name + " -f values.yaml --storage 1Gi; kubectl config set-context --current --namespace agent-" + name)
	t.Cleanup(func() { u.run("paddock tenant delete --force " + name) })
	u.prints(`paddock template create plain --image $PYTHON --env 'WORD=$(HOME) $$'; paddock run -- sh -c 'touch ~/a b /tmp/c; echo "$WORD"'`, "$(HOME) $$")
	u.fails("paddock template create plain --image $PYTHON --run true", "paddock tenant update "+name+" --allow-root")
	u.prints("paddock tenant update "+name+" --allow-root >&2; paddock template create plain --image $PYTHON --run 'echo built >note'; paddock run -- cat note", "built")
	u.fails("paddock volume create large --size 2Gi", "exceeded quota")
}
