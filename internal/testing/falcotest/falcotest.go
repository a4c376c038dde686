// Package falcotest fakes Falco's HTTP and gRPC outputs, in the formats that Falco documents.
package falcotest

import (
	"encoding/json"
	"net"
	"testing"

	"github.com/falcosecurity/client-go/pkg/api/outputs"
	"github.com/falcosecurity/client-go/pkg/api/schema"
	"google.golang.org/grpc"
)

// Rule is the rule that every alert here names.
const Rule = "Sandbox runs a crypto miner"

// Post returns the body of an http_output request about a pod.
func Post(podUID string) string {
	uid, _ := json.Marshal(podUID)
	return `{"hostname":"node","output":"12:00:00.000000001: Critical A miner","priority":"Critical","rule":"` + Rule + `","source":"syscall",` +
		`"tags":["T1496","paddock"],"time":"2026-01-01T12:00:00.000000001Z",` +
		`"output_fields":{"evt.time":1767268800000000001,"fd.name":null,"proc.cmdline":"xmrig","k8s.pod.uid":` + string(uid) + `}}`
}

// Response returns the same alert as the gRPC output has it.
func Response(podUID string) *outputs.Response {
	return &outputs.Response{
		Hostname: "node", Priority: schema.Priority_CRITICAL, Rule: Rule, Source: "syscall", Tags: []string{"T1496", "paddock"},
		OutputFields: map[string]string{"evt.time": "1767268800000000001", "fd.name": "<NA>", "proc.cmdline": "xmrig", "k8s.pod.uid": podUID},
	}
}

type service struct {
	outputs.UnimplementedServiceServer
	queue chan *outputs.Response
}

// Sub sends what is queued only when it is asked, as Falco does.
func (s service) Sub(stream outputs.Service_SubServer) error {
	for {
		if _, err := stream.Recv(); err != nil {
			return err
		}
		for len(s.queue) > 0 {
			if err := stream.Send(<-s.queue); err != nil {
				return err
			}
		}
	}
}

// Serve serves the gRPC output on a Unix socket, with responses queued, until stop is called or the test ends.
func Serve(t testing.TB, socket string, responses ...*outputs.Response) (stop func()) {
	t.Helper()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	queue := make(chan *outputs.Response, len(responses))
	for _, response := range responses {
		queue <- response
	}
	server := grpc.NewServer()
	outputs.RegisterServiceServer(server, service{queue: queue})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server.Stop
}
