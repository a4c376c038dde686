package containerd

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/installer/internal/journal"
)

const (
	ownV2 = "[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runc]\nruntime_type = \"io.containerd.runc.v2\"\n" +
		"[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
	old, recent, k3s = "containerd://1.7.27", "containerd://2.2.1", "containerd://2.1.4-k3s1"
)

var ownV3 = strings.ReplaceAll(ownV2, pluginV2, pluginV3)

// nodes are configs as distributions write them and as people edit them. changed is the file that gets the runtime's table.
var nodes = map[string]struct {
	runtime string
	files   map[string]string
	changed string
}{
	"kind":            {recent, map[string]string{"config.toml": "# A comment\nversion = 2\n" + ownV2}, "paddock.d/paddock-gvisor.toml"},
	"no last newline": {recent, map[string]string{"config.toml": "version = 2\n" + strings.TrimSpace(ownV2)}, "paddock.d/paddock-gvisor.toml"},
	"CRLF":            {recent, map[string]string{"config.toml": strings.ReplaceAll("version = 3\nimports = [\n]\n"+ownV3, "\n", "\r\n")}, "paddock.d/paddock-gvisor.toml"},
	"one import":      {recent, map[string]string{"config.toml": "version = 3\n# imports = []\n\timports=[ # ours\n 'a.toml',\n]\n", "a.toml": "version = 3\n" + ownV3}, "paddock.d/paddock-gvisor.toml"},
	"a folder":        {recent, map[string]string{"config.toml": "version = 3\nimports = ['conf.d/*.toml']\n" + ownV3}, "conf.d/paddock-gvisor.toml"},
	"version 4":       {"containerd://2.3.0", map[string]string{"config.toml": "version = 4\nimports = []\n" + ownV3}, "paddock.d/paddock-gvisor.toml"},
	"no config":       {recent, nil, "paddock.d/paddock-gvisor.toml"},
	"old":             {old, map[string]string{"config.toml": "version = 2\nimports = ['conf.d/*.toml']\n" + ownV2}, "config.toml"},
	"old, no newline": {old, map[string]string{"config.toml": "version = 2\n" + strings.TrimSpace(ownV2)}, "config.toml"},
	"old, no config":  {old, nil, "config.toml"},
	"k3s":             {k3s, map[string]string{"config.toml": "version = 3\n" + ownV3}, "config-v3.toml.tmpl"},
	"k3s, a folder":   {k3s, map[string]string{"config.toml": "version = 3\nimports = ['config-v3.toml.d/*.toml']\n" + ownV3}, "config-v3.toml.d/paddock-gvisor.toml"},
	"k3s, a template": {"containerd://1.7.23-k3s2", map[string]string{"config.toml": "version = 2\n" + ownV2, "config.toml.tmpl": "{{ template \"base\" . }}"}, "config.toml.tmpl"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNode(t testing.TB, runtime string, files map[string]string) Settings {
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return Settings{Runtime: runtime, Config: filepath.Join(dir, "config.toml"), StateDir: "/var/lib/paddock", Handler: "runsc"}
}

func filesOf(t testing.TB, s Settings) map[string]string {
	files, root := map[string]string{}, os.DirFS(filepath.Dir(s.Config))
	must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			text, _ := fs.ReadFile(root, name)
			files[name] = string(text)
		}
		return err
	}))
	return files
}

// apply returns the journal of the change, still open, and how many files it changed.
func apply(t testing.TB, s Settings, install bool) (journal.Journal, int) {
	plan, err := NewPlan(s)
	must(t, err)
	want := plan.Without
	if install {
		must(t, plan.Obstacle)
		want = plan.With
	}
	changes, err := want.Differences()
	must(t, err)
	record := journal.Journal(filepath.Join(t.TempDir(), "journal"))
	must(t, record.Apply(changes))
	return record, len(changes)
}

func TestEveryConfigIsRestoredToTheByte(t *testing.T) {
	for name, node := range nodes {
		t.Run(name, func(t *testing.T) {
			s := newNode(t, node.runtime, node.files)
			record, _ := apply(t, s, true)
			_, err := record.Undo()
			must(t, err)
			if got := filesOf(t, s); !maps.Equal(got, node.files) {
				t.Errorf("a rollback leaves %q", got)
			}

			apply(t, s, true)
			plugin := map[bool]string{true: pluginV2, false: pluginV3}[!regexp.MustCompile(`version = [34]`).MatchString(node.files["config.toml"])]
			if got := filesOf(t, s); !strings.Contains(got[node.changed], `[plugins."`+plugin+`".containerd.runtimes."runsc"]`) {
				t.Errorf("%s lacks the runtime: %q", node.changed, got)
			}
			plan, err := NewPlan(s)
			must(t, err)
			if _, changed := apply(t, s, true); changed > 0 || !plan.InForce || plan.SystemdCgroups != (node.files != nil) {
				t.Errorf("a second run changes %d files, with the plan %+v", changed, plan)
			}
			apply(t, s, false)
			if got := filesOf(t, s); !maps.Equal(got, node.files) {
				t.Errorf("a removal leaves %q", got)
			}
		})
	}
}

func TestAnOperatorsEditsLinksAndModesAreKept(t *testing.T) {
	for _, runtime := range []string{old, recent} {
		s := newNode(t, runtime, map[string]string{"real.toml": "version = 2\n" + ownV2})
		must(t, os.Symlink("real.toml", s.Config))
		apply(t, s, true)
		must(t, os.WriteFile(s.Config, []byte("# Above\n"+filesOf(t, s)["real.toml"]+"[debug]\n"), 0))
		if _, changed := apply(t, s, true); changed > 0 {
			t.Errorf("%s: an edit elsewhere restarts containerd", runtime)
		}
		apply(t, s, false)
		info, err := os.Stat(s.Config)
		must(t, err)
		if link, _ := os.Readlink(s.Config); filesOf(t, s)["real.toml"] != "# Above\nversion = 2\n"+ownV2+"[debug]\n" || link == "" || info.Mode() != 0o600 {
			t.Errorf("%s: got %q, the link %q and the mode %v", runtime, filesOf(t, s), link, info.Mode())
		}
	}
}

func TestAConfigThatIsWrittenAnewIsNoticedAndOutlastsARollback(t *testing.T) {
	s := newNode(t, recent, map[string]string{"config.toml": "version = 2\n"})
	record, _ := apply(t, s, true)
	must(t, os.WriteFile(s.Config, []byte("version = 3\n"), 0))
	if plan, err := NewPlan(s); err != nil || plan.InForce {
		t.Errorf("a drop-in that nothing imports counts: %+v, %v", plan, err)
	}
	_, err := record.Undo()
	if got := filesOf(t, s); err != nil || !maps.Equal(got, map[string]string{"config.toml": "version = 3\n"}) {
		t.Errorf("the rollback leaves %q: %v", got, err)
	}
}

func TestObstaclesNameTheirFix(t *testing.T) {
	theirs := "version = 3\n" + strings.ReplaceAll(ownV3, "runtimes.runc", "runtimes.runsc")
	for want, s := range map[string]Settings{
		"knows only containerd":     newNode(t, "cri-o://1.33.0", nil),
		"containerd config migrate": newNode(t, recent, map[string]string{"config.toml": "root = '/data'\n"}),
		"did not add":               newNode(t, recent, map[string]string{"config.toml": "version = 3\nimports = ['*.d.toml']\n", "a.d.toml": theirs}),
	} {
		if plan, err := NewPlan(s); err != nil || plan.Obstacle == nil || !strings.Contains(plan.Obstacle.Error(), want) {
			t.Errorf("got %+v, %v; want %q", plan, err, want)
		}
	}
}

// The suite vm names the programs. Their dump shows what they make of the files.
func TestRealContainerdGetsTheRuntimeAndKeepsItsOwn(t *testing.T) {
	programs := strings.Fields(os.Getenv("PADDOCK_CONTAINERDS"))
	if len(programs) == 0 {
		t.Skip("not run: it needs containerd. Run make e2e SUITE=vm")
	}
	for _, program := range programs {
		version, err := exec.Command(program, "--version").Output()
		must(t, err)
		runtime := map[bool]string{true: recent, false: old}[strings.Contains(string(version), "containerd/v2")]
		for name, node := range nodes {
			if node.runtime != runtime {
				continue
			}
			s := newNode(t, runtime, node.files)
			apply(t, s, true)
			dump, err := exec.Command(program, "--config", s.Config, "config", "dump").Output()
			must(t, err)
			got, err := parse(string(dump))
			must(t, err)
			systemd, hasRunc := got.runtimes["runc"]
			if !strings.Contains(string(dump), "gvisor/current/containerd-shim-runsc-v1") || !hasRunc || systemd != (node.files != nil) {
				t.Errorf("%s with %s:\n%s", version, name, dump)
			}
		}
	}
}

func FuzzAnImportCanBeTakenOutAgain(f *testing.F) {
	for _, node := range nodes {
		f.Add(node.files["config.toml"])
	}
	f.Add("a = '''\nimports = [\n'''\n\"imports\" = []\n")
	const pattern = "/etc/containerd/paddock.d/*.toml"
	f.Fuzz(func(t *testing.T, text string) {
		edited, err := withImport(text, pattern)
		if err != nil || strings.Contains(text, "addock") || strings.HasPrefix(text, "\ufeff") {
			return
		}
		if after, err := parse(edited); err != nil || (*after.Imports)[0] != pattern || withoutAdditions(edited, pattern) != text {
			t.Errorf("%q became %q: %v", text, edited, err)
		}
	})
}
