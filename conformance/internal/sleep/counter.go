package sleep

import (
	_ "embed"
	"fmt"
	"strconv"

	"github.com/paddock-sandbox/paddock/api"
	sdk "github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/kube/podname"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

//go:embed counter.py
var counterSource string

const (
	counterPort        = "8000"
	smallMiB, largeMiB = 1, 256
)

// reading is the counter's answer.
type reading struct {
	// Process is a random ID that the counter picks when it starts, so it changes if the process is restarted.
	Process  string
	Count    int
	Checksum uint32
	Hostname string
	// Work and Tmp are the notes in the work folder and in /tmp.
	Work, Tmp string
}

// startCounter writes two note files in a sandbox, starts the Python counter there, and returns its first reading.
func startCounter(t *suite.T, sandbox *sdk.Sandbox, mebibytes int) reading {
	fixture.AwaitRoute(t, fixture.To(sandbox))
	writeNotes(t, sandbox, "first")
	fixture.Run(t, sandbox, "python3", "-c", counterSource, strconv.Itoa(mebibytes), counterPort)
	first := readCounter(t, sandbox)
	t.Expect(first.Work == "first" && first.Tmp == "first", "the counter to read both notes", "%+v", first)
	return first
}

func writeNotes(t *suite.T, sandbox *sdk.Sandbox, text string) {
	fixture.Run(t, sandbox, "sh", "-c", `printf %s "$0" >note && printf %s "$0" >/tmp/note`, text)
}

// readCounter sends exactly one request.
func readCounter(t *suite.T, sandbox *sdk.Sandbox) reading {
	return fixture.Decode[reading](t, fixture.To(sandbox).With(routerwire.HeaderPort, counterPort).Get(t, "/"), "a request to the counter")
}

// expectNext reads the counter and checks that it matches last, except that the count is one higher and the host name
// is that of the current pod.
func expectNext(t *suite.T, sandbox *sdk.Sandbox, last reading) reading {
	last.Count++
	got := readCounter(t, sandbox)
	last.Hostname = hostnameOf(t, sandbox)
	t.Expect(got == last, fmt.Sprintf("%s to carry on with the same process, memory and files: %+v", sandbox.Name(), last), "%+v", got)
	return got
}

// hostnameOf returns a sandbox's expected host name. That is its own name, unless a wake or a fork gave it a waiting
// pod, in which case it is that pod's name.
func hostnameOf(t *suite.T, sandbox *sdk.Sandbox) string {
	object := fixture.ObjectOf(sandbox)
	t.Get(object)
	return podname.Sandbox(object.Annotations[api.AnnotationPodName])
}
