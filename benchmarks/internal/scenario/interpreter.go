package scenario

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/api/v1alpha1"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/load"
	"github.com/paddock-sandbox/paddock/benchmarks/internal/report"
	"github.com/paddock-sandbox/paddock/internal/apikey"
	"github.com/paddock-sandbox/paddock/internal/guestwire"
	"github.com/paddock-sandbox/paddock/internal/routerconn"
)

const interpreterRounds, unpooledTemplate = 5, "unpooled"

// firstCell alternates between two equal templates, one with a spare and one with no pool, so that a busy spell weighs on both.
func firstCell(ctx context.Context, s *stage) (report.Run, error) {
	caller, err := s.newCodeCaller(ctx)
	if err != nil {
		return report.Run{}, err
	}
	defer caller.router.Close()
	unpooled := s.withKernel()
	unpooled.Name = unpooledTemplate
	if err := s.Kube.Create(ctx, unpooled); err != nil {
		return report.Run{}, err
	}
	if _, err := s.fill(ctx, s.withKernel(), 1); err != nil {
		return report.Run{}, err
	}
	times := map[string][]float64{}
	for range interpreterRounds {
		for _, template := range []string{unpooledTemplate, templateName} {
			took, err := caller.createAndRun(ctx, template, s.options.ClaimTimeout)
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

// codeCaller makes the requests that E2B's code interpreter SDKs make.
type codeCaller struct {
	router *routerconn.Transport
	key    string
}

// newCodeCaller returns once the router knows the caller's new key.
func (s *stage) newCodeCaller(ctx context.Context) (c codeCaller, err error) {
	if c.router, err = routerconn.New(s.Config, routerconn.Options{URL: s.RouterURL, Namespace: s.SystemNamespace}); err != nil {
		return c, err
	}
	c.key = apikey.New(s.namespace)
	if err := s.Kube.Create(ctx, &v1alpha1.SandboxKey{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "benchmark"}, Spec: v1alpha1.SandboxKeySpec{Hash: apikey.Hash(c.key)},
	}); err != nil {
		return c, err
	}
	var refused error
	err = s.awaitPromptly(ctx, "the router to take the key", func(ctx context.Context) (bool, error) {
		time.Sleep(time.Second) // The router limits the rate of unknown keys.
		_, refused = c.call(ctx, "GET /v2/sandboxes", "", http.Header{"X-Api-Key": {c.key}})
		return refused == nil, nil
	})
	return c, errors.Join(err, refused)
}

// createAndRun times a create, with a variable, until the end of a first cell that uses it. It then kills the sandbox.
func (c codeCaller) createAndRun(ctx context.Context, template string, timeout time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began, withKey := time.Now(), http.Header{"X-Api-Key": {c.key}}
	var sandbox struct{ SandboxID, EnvdAccessToken string }
	created, err := c.call(ctx, "POST /v2/sandboxes", fmt.Sprintf(`{"templateID": %q, "envVars": {"N": "6"}}`, template), withKey)
	if err == nil {
		err = json.Unmarshal(created, &sandbox)
	}
	if err != nil {
		return 0, err
	}
	events, err := c.call(ctx, "POST /execute", `{"code": "import os; int(os.environ['N']) * 7"}`, http.Header{
		"E2b-Sandbox-Id": {sandbox.SandboxID}, "X-Access-Token": {sandbox.EnvdAccessToken},
		"E2b-Sandbox-Port": {strconv.Itoa(int(guestwire.Interpreter.KnownPort()))},
	})
	took := time.Since(began)
	if err == nil && !bytes.Contains(events, []byte(`"42"`)) {
		err = fmt.Errorf("the cell gave %.500s", events)
	}
	_, killErr := c.call(ctx, "DELETE /sandboxes/"+sandbox.SandboxID, "", withKey)
	return took, errors.Join(err, killErr)
}

// call takes a method and a path, and returns the body of a success.
func (c codeCaller) call(ctx context.Context, route, body string, header http.Header) ([]byte, error) {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(ctx, method, routerconn.BaseURL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.router.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s: %.500s", route, response.Status, answer)
	}
	return answer, err
}
