// Package previews_test opens previews in Chromium, through a real gateway.
package previews_test

import (
	"os/exec"
	"testing"

	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

const (
	browserPins = "test/previews/testdata/package-lock.json"
	appPins     = "test/previews/testdata/app/package-lock.json"
)

// install returns the folder that has the pinned packages.
func install(t *testing.T, pins string) string {
	return labtest.Output(t, exec.Command("hack/script-env.sh", pins))
}

// TestInChromium sets the stage for testdata/browser.test.mjs, which has the cases.
func TestInChromium(t *testing.T) {
	labtest.Require(t)
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("this suite needs chromium on the PATH")
	}
	packages, dir := install(t, browserPins), t.TempDir()
	ns, env := labtest.NewStarter(t)
	labtest.Lab(t, "load", "node")
	ns.Apply(t, labtest.Output(t, exec.Command("helm", "template", "paddock", "charts/paddock", "--show-only=templates/starter.yaml",
		"--set=starter.replicas=0,starter.image=paddock.local/node:lab,starter.namespace="+string(ns))))

	// The sandbox "site" has Vite, which listens only on localhost. The manual's example is its neighbour.
	labtest.Shell(t, append(env, "APP="+install(t, appPins), "PACKAGES="+packages, "DIR="+dir), `
		cp test/previews/testdata/browser.test.mjs "$DIR"; ln -s "$PACKAGES/node_modules" "$DIR"
		paddock create site
		tar -c -C test/previews/testdata/app index.html main.js vite.config.mjs -C "$APP" node_modules | paddock exec -i site -- tar -x
		paddock exec -d site -- node node_modules/vite/bin/vite.js --port 5173
		paddock exec -d site -- python3 -m http.server 8000
		for port in 5173 8000; do
			paddock exec site -- curl -fsS --noproxy '*' --retry 120 --retry-all-errors --retry-delay 1 localhost:$port
		done`)
	manual := labtest.Follow(t, "docs/previews.md", "Open a preview", env...)

	gateway := labtest.Serve(t, exec.Command("kubectl", "-n", "gateway", "port-forward", "--address=127.0.0.1", "deployment/traefik", ":8443"))
	router := "http://" + labtest.ForwardRouter(t)
	cases := exec.CommandContext(t.Context(), packages+"/bin/node", "--test-reporter=spec", "browser.test.mjs")
	cases.Dir, cases.Stdout, cases.Stderr = dir, t.Output(), t.Output()
	cases.Env = append(env, "CHROMIUM="+chromium, "GATEWAY="+gateway, "MANUAL_OUTPUT="+manual,
		"E2B_API_KEY="+labtest.Shell(t, env, "paddock key create tests"), "E2B_API_URL="+router, "E2B_SANDBOX_URL="+router,
		"E2B_DOMAIN=fallback.invalid") // The SDK must never fall back to E2B's own hosts.
	if err := cases.Run(); err != nil {
		t.Error(err)
	}
}
