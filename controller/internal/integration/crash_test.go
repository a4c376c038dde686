package integration

import (
	"testing"

	"github.com/paddock-sandbox/paddock/api"
)

func TestACrashUnderNeverKeepsTheFilesOrIsTold(t *testing.T) {
	w := exclusive(t)
	node := w.node()
	w.start(faults{}, "--file-sleep")
	end := func(name, command, phase, exit string) {
		w.create("Sandbox", name, "metadata: {annotations: {"+api.AnnotationGuest+": inject}}, "+spec(`podTemplate: {spec: {restartPolicy: Never,
			nodeSelector: {node: `+node.Name+`}, containers: [{name: main, image: "app:1", command: [`+command+`]}]}}`))
		w.sandboxIs(name, "Phase=True/Running")
		w.report(name, "phase: "+phase+`, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: main, state: {terminated: {`+exit+"}}}]")
	}
	const killed = "exitCode: 137, reason: OOMKilled"

	end("guest-alone", "", "Running", killed)
	w.sandboxIs("guest-alone", "Lost=True/MemoryLost", "FilesKept=True")

	end("killed", "job", "Failed", killed)
	w.says(w.sandboxIs("killed", "Finished=True/PodFailed", "Lost=True/FilesLost").Status.Conditions, api.ConditionLost, "OOMKilled")

	end("failed", "job", "Failed", "exitCode: 3, reason: Error")
	w.equal("a loss", has(w.sandboxIs("failed", "Finished=True/PodFailed").Status.Conditions, "Lost=True"), false)
}
