package core

import (
	_ "embed"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/paddock-sandbox/paddock/conformance/internal/fixture"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
)

//go:embed echo.py
var echoSource string

var echoCommand = []string{"python3", "-c", echoSource}

// echoed is the server's description of a request.
type echoed struct {
	Pod, Method, Target, Body string
	Port                      int
	Headers                   map[string]string
}

// echoServer is a claimed sandbox that brings its own server, so it needs no guest.
var echoServer = suite.Shared[fixture.Route]{
	Name: "the shared echo server",
	Make: func(t *suite.T) fixture.Route {
		blueprint := fixture.Blueprint(t, t.Options.Images.Python, echoCommand...)
		blueprint.Service = new(true) // Some routers find a sandbox through DNS.
		blueprint.PodTemplate.Spec.Containers[0].StartupProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(8888)}},
			PeriodSeconds: 1, TimeoutSeconds: 10, FailureThreshold: 600,
		}
		sandbox := fixture.Acquire(t, fixture.Claim(fixture.Fill(t, fixture.Template(t, blueprint), 0), "echo"))
		route := fixture.Route{Namespace: sandbox.Namespace, Name: sandbox.Name}
		fixture.AwaitRoute(t, route)
		return route
	},
}
