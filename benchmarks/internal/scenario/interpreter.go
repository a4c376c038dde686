package scenario

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/internal/clients/e2bclient"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

const interpreterRounds, unpooledTemplate = 5, "unpooled"

// firstCell times the first Python cell in a warm sandbox and in a cold one. It alternates between two identical
// templates, one with a spare and one with no pool, so that background load affects both equally.
func firstCell(ctx context.Context, s *stage) (report.Run, error) {
	transport, err := routerconn.New(s.Config, routerconn.Options{URL: s.RouterURL, Namespace: s.SystemNamespace})
	if err != nil {
		return report.Run{}, err
	}
	defer transport.Close()
	user, key := e2bclient.New(&http.Client{Transport: transport}, s.namespace)
	unpooled := s.withKernel()
	unpooled.Name = unpooledTemplate
	if err := errors.Join(s.Kube.Create(ctx, key), s.Kube.Create(ctx, unpooled)); err != nil {
		return report.Run{}, err
	}
	if _, err := s.fill(ctx, s.withKernel(), 1); err != nil {
		return report.Run{}, err
	}
	times := map[string][]float64{}
	for range interpreterRounds {
		for _, template := range []string{unpooledTemplate, templateName} {
			took, err := s.createAndRun(ctx, user, template)
			if err == nil {
				_, err = s.rest(ctx)
			}
			if err != nil {
				return report.Run{}, err
			}
			times[template] = append(times[template], load.Milliseconds(took))
		}
	}
	cold, warm := report.Percentile(times[unpooledTemplate], 50), report.Percentile(times[templateName], 50)
	return report.Run{
		Latencies: times[templateName],
		Figures:   []report.Figure{report.ColdStart.Of(cold), report.WarmCell.Of(warm), report.WarmCellRatio.Of(warm / cold)},
	}, nil
}

// withKernel is a template whose pods are ready once they have a Python kernel.
func (s *stage) withKernel() *extensions.SandboxTemplate {
	template := s.withGuest()
	container := &template.Spec.PodTemplate.Spec.Containers[0]
	container.Image = s.options.InterpreterImage
	container.Env = []corev1.EnvVar{{Name: guestwire.EnvWarmKernel, Value: "python"}}
	container.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1Gi"), corev1.ResourceCPU: resource.MustParse("2")}
	container.Resources.Requests[corev1.ResourceCPU] = resource.MustParse("10m")
	return template
}

// createAndRun returns the time to create a sandbox with an environment variable and run a cell that reads it. It then
// deletes the sandbox.
func (s *stage) createAndRun(ctx context.Context, user e2bclient.Client, template string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, s.options.ClaimTimeout)
	defer cancel()
	began := time.Now()
	sandbox, err := user.Create(ctx, e2bclient.Order{Template: template, Variables: map[string]string{"N": "6"}})
	if err != nil {
		return 0, err
	}
	text, err := user.RunCode(ctx, sandbox, "import os; int(os.environ['N']) * 7")
	took := time.Since(began)
	if err == nil && text != "42" {
		err = fmt.Errorf("the cell in sandbox %s gave %q, not 42", sandbox.ID, text)
	}
	return took, errors.Join(err, user.Call(ctx, http.MethodDelete, sandbox.Path(), nil, nil))
}
