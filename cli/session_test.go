package cli_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

// inBox wraps a script in the life of a sandbox named box.
func inBox(script string) string {
	return "paddock create box --pool p >/dev/null\n(" + script + ")\ncode=$?; paddock rm box >/dev/null; exit $code"
}

func TestCommandsInOneSandbox(t *testing.T) {
	stand := start(t)
	for _, c := range []struct {
		script           string
		code             int
		stdout, inStderr string
	}{
		{`paddock ls | tr -s ' ' | cut -d' ' -f1-4`, 0, "NAME STATE ISOLATION SOURCE\nbox ready - p\n", ""},
		{`paddock create two --pool p; paddock get two -o name; paddock rm --ignore-not-found two none; paddock ls two`, 125, "two\ntwo\ntwo is removed\n", "no sandbox named"},
		{`printf abc | paddock exec -it box -- wc -c`, 0, "abc3\r\n", ""},
		{`paddock create box --pool p`, 125, "", "choose another name"},
		{`paddock create two --pool p -e NOT_SET_HERE`, 125, "", "is not set here"},
		{`paddock create two --pool p -e A=1 || paddock ls two`, 125, "", "cannot keep variables"},
		{`paddock create My_Box --pool p`, 125, "", "lower-case"},
		{`A=1 paddock exec box -e A -e B=2 -w / -- sh -c 'echo $A$B $PWD; exit 4'`, 4, "12 /\n", ""},
		{`paddock exec box --user nobody -- true`, 125, "", `"nobody" does not exist`},
		{`paddock exec box ls`, 125, "", "after --"},
		{`paddock exec other -- true`, 125, "", "paddock ls"},
		{`echo exit 5 | paddock exec -it box -- sh >/dev/null`, 5, "", ""},
		{`id=$(paddock exec -d box -- sleep 600); paddock ps box | grep -c running; paddock kill box $id; paddock attach box $id`, 143, "1\n", ""},
		{`paddock kill box x -s LOUD`, 125, "", "no signal"},
		{`paddock exec box -- printf '\033[2J' >/dev/null; paddock history box | tail -n 1 | tr -s ' ' | cut -d' ' -f4-`, 0, "exit 0 ran printf '\\033[2J'\n", "part of the history is missing"},
		{`paddock __complete exec '' 2>/dev/null`, 0, "box\tready\n:4\n", ""},
		{`ln -s paddock kubectl-paddock; kubectl-paddock exec`, 125, "", "kubectl paddock exec my-box"},
		{`paddock port-forward box 70000`, 125, "", "65535"},
	} {
		expect(t, stand, inBox(c.script), c.code, c.stdout, c.inStderr)
	}
}

func TestManySandboxesByLabel(t *testing.T) {
	stand := start(t)
	const three = `paddock create a --pool p -l job=eval,team=red >/dev/null; paddock create b --pool p --label job=build >/dev/null; paddock create c --pool p >/dev/null
		(%s); code=$?; paddock rm --all >/dev/null 2>&1; exit $code`
	for _, c := range []struct {
		script           string
		code             int
		stdout, inStderr string
	}{
		{`paddock ls -l | tr -s ' ' | cut -d' ' -f1,7-`, 0, "NAME CREATOR LABELS\na admin job=eval,team=red\nb admin job=build\nc admin -\n", ""},
		{`paddock ls -l job=eval -o name; paddock ls --selector job -o name; paddock ls '!job' -o name; paddock ls -l job=none`, 0, "a\na\nb\nc\n", "no sandboxes have such labels"},
		{`paddock rm -l job -l team!=red; paddock rm -l job=none; paddock rm --all`, 0, "b is removed\na is removed\nc is removed\n", "nothing was removed"},
		{`for bad in "-l ''" "-l ' '" "-l ," "-l 'job in'" "a --all" "a -l job" "-l job --all" ""; do eval paddock rm $bad && exit; done; paddock ls -o name`, 0, "a\nb\nc\n", "selector is empty"},
		{`paddock run --pool p -l job=once -- sleep 600 & until paddock ls job=once -o name | grep -q .; do :; done; kill $!; wait $!`, 143, "", ""},
		{`paddock create --pool p -l job`, 125, "", "KEY=VALUE"},
		{`paddock create --pool p -l job=a -l job=b`, 125, "", "two values"},
		{`paddock create --pool p -l 'job=a b'`, 125, "", "must be up to 63"},
		{`paddock fork a -l paddock.dev/tenant=x`, 125, "", "Paddock's own"},
		{`paddock fork a --ttl -1ns`, 125, "", "negative"},
	} {
		expect(t, stand, fmt.Sprintf(three, c.script), c.code, c.stdout, c.inStderr)
	}
}

func TestCopyTakesAnyPathAndKeepsHoles(t *testing.T) {
	expect(t, start(t), inBox(`set -e; mkdir elsewhere; truncate -s 20M holes; echo end >>holes
		paddock cp holes "box:$PWD/elsewhere"; paddock cp "box:$PWD/elsewhere/holes" back; paddock cp "box:$PWD/elsewhere" folder
		cmp holes back; cmp holes folder/holes; du -m back folder/holes`), 0, "1\tback\n1\tfolder/holes\n", "")
}

func TestCopy(t *testing.T) {
	stand := start(t)
	expect(t, stand, inBox(`set -e; mkdir -p in/sub; echo a >in/sub/a; echo b >b; ln -s / in/root
		paddock cp in box:data; paddock cp b box:data; paddock cp b box:new/; echo c | paddock cp - box:data/c
		paddock cp box:data out; paddock cp box:new/b made/; paddock cp box:data/c b
		cat out/sub/a out/b out/c made/b b; paddock cp box:data/c -`), 0, "a\nb\nc\nb\nc\nc\n", `left out "root"`)
	expect(t, stand, inBox(`echo old >kept; paddock cp box:missing kept; paddock cp box:missing gone/; cat kept; ls -A | grep -vx .cache`), 0, "old\nkept\npaddock\n", `cannot read "missing": no such file`)
	expect(t, stand, inBox(`set -e; echo mine >.profile; paddock exec box -- sh -c 'mkdir report; echo theirs >report/.profile'; paddock cp box:report .
		ln -s .profile link; printf '#!/bin/sh\necho ran\n' >run; chmod +x run; paddock cp run box:; paddock exec box -- ./run
		cat .profile report/.profile; paddock cp box:run link; cat .profile`), 0, "ran\nmine\ntheirs\n#!/bin/sh\necho ran\n", "")
	expect(t, stand, inBox(`umask 022; touch shared; chmod 664 shared; paddock cp shared box:; paddock cp box:shared shared; stat -c %a shared`), 0, "664\n", "")
	expect(t, stand, `paddock cp a b`, 125, "", "NAME:PATH")
}

func TestWhyAndTop(t *testing.T) {
	stand := start(t)
	stand.AddPool(t, "lonely")
	claim := &extensions.SandboxClaim{ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "waiting"}}
	claim.Spec.WarmPoolRef.Name = fakerouter.PoolStuck
	check(t, cluster.Client.Create(t.Context(), claim))
	stand.Mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/namespaces/"+stand.Namespace+"/pods", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"items":[{"metadata":{"namespace":"` + stand.Namespace + `","name":"waiting"},"containers":[{"usage":{"cpu":"250000000n","memory":"65536Ki"}}]}]}`))
	})
	output := string(must(shell(t, stand, `until paddock why waiting | grep -q CPUs; do :; done; paddock why; paddock top | tr -s ' '`).Output()))
	for _, want := range []string{`There is no SandboxTemplate "template"`, "Cause: " + fakerouter.StuckMessage, "Fix:   Wait.", "lonely 0/1 0 template", "waiting starting - 250m 64Mi"} {
		if !strings.Contains(output, want) {
			t.Errorf("%q is not in:\n%s", want, output)
		}
	}
	expect(t, stand, `paddock rm nothing waiting`, 125, "waiting is removed\n", "nothing")
}

func TestAlerts(t *testing.T) {
	stand := start(t)
	alert := &v1alpha1.SandboxAlert{ObjectMeta: metav1.ObjectMeta{Namespace: stand.Namespace, Name: "a"}, Spec: v1alpha1.SandboxAlertSpec{
		SandboxName: "spare", PodName: "spare", Time: metav1.NowMicro(), Source: "gvisor", Rule: "Rule", Priority: "Critical", Fields: map[string]string{"proc.cmdline": "x\x1by"},
	}}
	check(t, cluster.Client.Create(t.Context(), alert))
	alert.Status = v1alpha1.SandboxAlertStatus{Response: v1alpha1.ResponseQuarantine, ClaimName: "box"}
	check(t, cluster.Client.Status().Update(t.Context(), alert))
	const list = `paddock alerts box | tail -n 1 | tr -s ' ' | cut -d' ' -f2-;`
	expect(t, stand, list+`paddock alerts release box;`+list+`paddock alerts release box`, 125,
		"box Critical Rule Quarantine x y\nbox is released from quarantine\nbox Critical Rule Released x y\n", "no alert holds box")
}
