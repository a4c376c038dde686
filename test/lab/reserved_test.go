package lab_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

func TestOnlyTheControllerMakesFences(t *testing.T) {
	labtest.Require(t)
	const starter = "--namespace=agent-sandbox"
	spare := "pod/" + labtest.Namespace("agent-sandbox").Get(t, "pods", "{.items[0].metadata.name}")
	for command, refusal := range map[string]string{
		"label " + spare + " team=a":                                                                      "",
		"label " + spare + " paddock.dev/sandbox-":                                                        "Only Paddock's controller",
		"label --overwrite " + spare + " paddock.dev/fence=unmanaged":                                     "Only Paddock's controller",
		"annotate networkpolicy/paddock-sandboxes team=a":                                                 "",
		"annotate networkpolicy/paddock-sandboxes paddock.dev/note=x":                                     "Only Paddock's controller",
		`patch networkpolicy/paddock-sandboxes --patch={"spec":{"egress":[{}]}}`:                          "Only Paddock's controller",
		"run p --namespace=default --image=i":                                                             "",
		"run p --namespace=default --image=i --labels=paddock.dev/sandbox=true":                           "Only Paddock's controller",
		`run p --namespace=default --image=i --overrides={"spec":{"priorityClassName":"paddock-system"}}`: "Paddock's own pods",
	} {
		output, err := exec.Command("kubectl", append([]string{starter}, strings.Fields(command+" --dry-run=server")...)...).CombinedOutput()
		if (err == nil) != (refusal == "") || !strings.Contains(string(output), refusal) {
			t.Errorf("kubectl %s: got %v, %s; want the refusal %q (empty means none)", command, err, output, refusal)
		}
	}
}
