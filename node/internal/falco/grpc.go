package falco

import (
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/falcosecurity/client-go/pkg/api/outputs"
	falco "github.com/falcosecurity/client-go/pkg/client"
	"golang.org/x/time/rate"

	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/node/internal/alert"
)

// askEvery is how often to ask. Falco sends what it has queued only in answer to a request.
const askEvery = 100 * time.Millisecond

// priorities are in the order of Falco's schema.
var priorities = []v1alpha1.Priority{
	v1alpha1.PriorityEmergency, v1alpha1.PriorityAlert, v1alpha1.PriorityCritical, v1alpha1.PriorityError,
	v1alpha1.PriorityWarning, v1alpha1.PriorityNotice, v1alpha1.PriorityInformational, v1alpha1.PriorityDebug,
}

// Subscribe takes the gRPC output of Falco 0.43 or earlier from a Unix socket until ctx ends, and reconnects as needed.
func (in *Intake) Subscribe(ctx context.Context, socket string) {
	complain := rate.Sometimes{Interval: time.Minute}
	for {
		err := in.subscribeOnce(ctx, socket)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			complain.Do(func() {
				slog.Error("no alerts are coming from Falco; check that grpc and grpc_output are enabled", "socket", socket, "error", err)
			})
		}
	}
}

func (in *Intake) subscribeOnce(ctx context.Context, socket string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn, err := falco.NewForConfig(ctx, &falco.Config{UnixSocketPath: "unix://" + socket})
	if err != nil {
		return err
	}
	defer conn.Close()
	service, err := conn.Outputs()
	if err != nil {
		return err
	}
	stream, err := service.Sub(ctx)
	if err != nil {
		return err
	}
	go func() {
		for stream.Send(&outputs.Request{}) == nil {
			time.Sleep(askEvery)
		}
	}()
	for {
		response, err := stream.Recv()
		if err != nil {
			return err
		}
		match := alert.Match{Rule: response.GetRule(), Tags: response.GetTags(), Fields: response.GetOutputFields()}
		maps.DeleteFunc(match.Fields, func(_, value string) bool { return value == "<NA>" })
		if i := int(response.GetPriority()); i >= 0 && i < len(priorities) {
			match.Priority = priorities[i]
		}
		in.take(ctx, match)
	}
}
