package outside

import (
	"errors"
	"net/http"
	"net/http/cgi" //nolint:gosec // The warning is about versions of Go before 1.6.3.
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"

	"github.com/paddock-sandbox/paddock/lab/internal/run"
)

const (
	gitProgram = "/usr/bin/git"
	// Anyone may clone. A push needs these, as on a public host.
	gitUser, gitToken = "lab", "lab-token"
	projectDir        = "project"
)

var repositoryPath = regexp.MustCompile(`^/([a-z0-9][a-z0-9-]{0,62}\.git)/`)

// project holds the files that every repository starts with. It depends on one Python package and one npm package from
// the lab's registries, and has a test for each.
var project = map[string]string{
	".gitignore":       "__pycache__/\nnode_modules/\n",
	"requirements.txt": "hoofbeat==1.0.0\n",
	"test_gait.py": `import unittest

import hoofbeat


class Gait(unittest.TestCase):
    def test_trot(self):
        self.assertEqual(hoofbeat.beats(2), "clop clop")
`,
	"package.json": `{"name": "stable", "private": true, "scripts": {"test": "node --test"}, "dependencies": {"hoofbeat": "1.0.0"}}` + "\n",
	"gait.test.js": `const assert = require("node:assert");
const test = require("node:test");

test("a trot", () => assert.equal(require("hoofbeat").beats(2), "clop clop"));
`,
}

// gitServer serves repositories with git http-backend. It creates a repository on the first request for it, so each
// test can have its own.
type gitServer struct {
	site     Site
	creating sync.Mutex
}

func (g *gitServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := repositoryPath.FindStringSubmatch(r.URL.Path)
	if match == nil {
		http.Error(w, "Name a repository as /NAME.git, in lower-case letters, digits and dashes.", http.StatusNotFound)
		return
	}
	env := []string{"GIT_PROJECT_ROOT=" + g.site.path(GitHost), "GIT_HTTP_EXPORT_ALL=1"}
	if user, token, _ := r.BasicAuth(); user == gitUser && token == gitToken {
		env = append(env, "REMOTE_USER="+user) // The backend takes pushes only from a known user.
	} else if strings.Contains(r.URL.RequestURI(), "git-receive-pack") {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		http.Error(w, "A push needs the user "+gitUser+" and its token.", http.StatusUnauthorized)
		return
	}
	if err := g.create(g.site.path(GitHost, match[1])); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// Git sends a large push with chunked encoding, which package cgi refuses. Hide the encoding from it, since the
	// backend reads the body to its end anyway.
	r.TransferEncoding = nil
	(&cgi.Handler{Path: gitProgram, Args: []string{"http-backend"}, Env: env}).ServeHTTP(w, r)
}

func (g *gitServer) create(dir string) error {
	g.creating.Lock()
	defer g.creating.Unlock()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	tree := "--work-tree=" + g.site.path(projectDir)
	for _, args := range [][]string{
		{"init", "--bare", "--initial-branch=main", dir},
		{"-C", dir, tree, "add", "--all"},
		{"-C", dir, tree, "-c", "user.name=Lab", "-c", "user.email=lab@example.test", "commit", "--message=Start the project"},
	} {
		git := exec.Command(gitProgram, args...)
		git.Env = []string{"GIT_CONFIG_NOSYSTEM=1"}
		if err := run.Quiet(git); err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	return nil
}
