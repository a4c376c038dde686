package lab_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
	"github.com/paddock-sandbox/paddock/test/internal/labtest"
)

// elsewhere names the test that runs a section's commands, because they need more than this lab gives.
var elsewhere = map[string]string{
	"docs/cilium.md":                                      "test/cilium/cilium_test.go",
	"docs/console.md":                                     "test/console/console_test.go",
	"docs/install.md#Checking it":                         "test/lab/client_test.go",
	"docs/install.md#Letting a client in":                 "test/lab/client_test.go",
	"docs/install.md#Upgrading and uninstalling":          "test/install/upgrade_test.go",
	"docs/migration.md":                                   "test/migration/migration_test.go",
	"docs/previews.md":                                    "test/previews/previews_test.go",
	"docs/quickstart.md#Run Python from your own program": "test/e2b/e2b_test.go",
	"docs/router.md":                                      "router/cluster_test.go",
	"docs/tenants.md":                                     "test/lab/tenant_test.go",
}

// excused matches the commands that are not run here.
var excused = regexp.MustCompile(strings.Join([]string{
	// These need another cluster, a registry, or hosts and credentials of the reader's. test/install has the same installs with the lab's images.
	`^(kind|gcloud|az) `, `[.]example[.]com`, `python:3[.]13-slim`, `<image[.]tar`, `accessKey=[.]{3}`, ` -f images/`,
	// These start or stop a lab, or are tests and benchmarks themselves. The scripts in hack/ run them.
	`^make (demo|lab-|test|e2e|bench|conformance)`, `^go run ./lab up`, `^export KUBECONFIG=`, `go test `,
}, "|"))

// printed is what a section's commands must print.
var printed = map[string][]string{
	"README.md#":                       {"42"},
	"docs/quickstart.md#Run a command": {"42"},
	"docs/quickstart.md#Keep a sandbox, and let it reach a host": {`(?s)hello\n.*403.*\nallowed.example.test\n.*is suspended.*\nhello`},
	"docs/using.md#A whole job": {
		`(?s)^east 1800\nnorth 2200\nsouth 1170\n.*\nallowed.example.test\n.*is suspended, with its memory.*running +\S+ +python3 -m http.server`,
		`kubernetes-super-admin +exit 0 +ran sh -c 'python3 total.py`, `allowed +asked for allowed.example.test:80`,
		`(?s)the process is intact\neast 1800.*"kubernetes-super-admin" ran.*asked for "allowed.example.test", port 80: allowed is true`,
	},
	"docs/using.md#From the command line":  {`my-box +ready +GVisor +python-sandbox-pool`, `my-box is removed`},
	"docs/policy.md#Hosts for one sandbox": {`(?m)^allowed.example.test$`, `(?m)^other.example.test$`},
	"docs/secrets.md#Push to git without handing over the token": {
		`(?m)^paddock_secret_git$`, `allowed +used the secret git at git.example.test:443`, `git +git.example.test +GIT_TOKEN +- +default`,
	},
	"docs/troubleshooting.md#Find out why a request was blocked": {
		`denied +asked for other.example.test:80 \(NameNotAllowed\)`, `(?m)^other.example.test$`,
	},
	"docs/builds.md#Add a package":                 {`(?m)^clop clop from Python$`},
	"docs/templates.md#Bring an image":             {`(?m)^test$`, `small +\d .*busybox:1.36`},
	"docs/volumes.md#Keep files between sandboxes": {`(?m)^42$`, `results +1Gi`},
	"docs/sleep.md#Snapshots and forks":            {`original is running, with its memory`},
	"docs/detection.md#Choose a response":          {`Critical +Sandbox runs a crypto miner +Quarantine`, `released from quarantine`},
}

// manual returns the commands to run, by page#heading.
func manual(t *testing.T) (sections []string, scripts map[string]string) {
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs/*.md"))
	scripts = map[string]string{}
	for _, page := range append(pages, filepath.Join(testenv.Root(), "README.md")) {
		page, _ = filepath.Rel(testenv.Root(), page)
		section := page + "#"
		for _, match := range regexp.MustCompile("(?ms)^## ([^\n]*)|^ *```(sh|console)\n(.*?)^ *```").FindAllStringSubmatch(labtest.File(t, page), -1) {
			if match[1] != "" {
				section = page + "#" + match[1]
			}
			for line := range strings.Lines(strings.ReplaceAll(match[3], "\\\n", "")) {
				command, prompted := strings.CutPrefix(line, "$ ")
				if (match[2] == "console" && !prompted) || excused.MatchString(command) || elsewhere[page]+elsewhere[section] != "" {
					continue
				}
				if prompted { // A session may show a failure.
					command = "{ " + command + "} || true\n"
				}
				if !slices.Contains(sections, section) {
					sections = append(sections, section)
				}
				scripts[section] += command
			}
		}
	}
	return sections, scripts
}

func TestManualsListsAreCurrent(t *testing.T) {
	_, scripts := manual(t)
	for section := range printed {
		if scripts[section] == "" {
			t.Errorf("%s has no commands", section)
		}
	}
	for section, test := range elsewhere {
		page, heading, _ := strings.Cut(section, "#")
		if source := labtest.File(t, test); !strings.Contains(source, page) || !strings.Contains(source, heading) {
			t.Errorf("%s does not follow %s", test, section)
		}
	}
}

func TestManualShowsTheExampleTemplate(t *testing.T) {
	_, manifests, _ := strings.Cut(labtest.File(t, "examples/manifests/pool.yaml"), "\n") // The first line is a comment.
	if !strings.Contains(labtest.File(t, "docs/templates.md"), manifests) {
		t.Error("docs/templates.md lacks the text of examples/manifests/pool.yaml")
	}
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md") {
		text, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if link[1] == "" {
				target = page
			}
			content, _ := os.ReadFile(target)
			anchors := regexp.MustCompile(`[^-\w\n#]`).ReplaceAllString(strings.ReplaceAll(strings.ToLower(string(content)), " ", "-"), "")
			if _, err := os.Stat(target); err != nil || (link[2] != "" && !strings.Contains(anchors, "#-"+link[2]+"\n")) {
				t.Errorf("%s has the dead link %s", page, link[0])
			}
		}
	}
}

func TestManualsCommandsRun(t *testing.T) {
	labtest.Require(t)
	sections, scripts := manual(t)
	for _, section := range sections {
		t.Run(section, func(t *testing.T) {
			t.Parallel()
			ns, env := labtest.NewStarter(t)
			if strings.HasPrefix(section, "docs/builds.md") {
				labtest.AllowBuilds(t, ns)
				env = append(env, "PYTHON_IMAGE=registry.example.com/python:lab")
			}
			script := regexp.MustCompile(`-n agent-sandbox(\s|\))`).ReplaceAllString(scripts[section], "-n "+string(ns)+"$1")
			output := labtest.Shell(t, env, strings.ReplaceAll(script, " /tmp/", " "+t.TempDir()+"/"))
			for _, want := range printed[section] {
				if !regexp.MustCompile(want).MatchString(output) {
					t.Errorf("nothing matches %s", want)
				}
			}
			if t.Failed() {
				t.Log("\n" + output)
			}
		})
	}
}
