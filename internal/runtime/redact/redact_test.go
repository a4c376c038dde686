package redact

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// forms show the secret as S, and what is left of each.
var forms = map[string]string{
	"git clone https://ann:S@git.test/a.git":             "git clone https://***@git.test/a.git",
	"git clone https://S@git.test/a.git":                 "git clone https://***@git.test/a.git",
	"git clone https://S:x-oauth-basic@git.test":         "git clone https://***@git.test",
	"psql postgres://ann@corp:S@S@db:5432/main":          "psql postgres://***@db:5432/main",
	"redis-cli -u redis://:S@cache":                      "redis-cli -u ***",
	"pip install -i https://ann:S/S@index.test/simple a": "pip install -i https://***@index.test/simple a",
	"curl 'https://a.test/x?access_token=S&page=2'":      "curl 'https://a.test/x?access_token=***&page=2'",
	"curl -H 'Authorization: Bearer S' a.test":           "curl -H 'Authorization: ***' a.test",
	`curl -H "X-Api-Key: S" a.test`:                      `curl -H "X-Api-Key: ***" a.test`,
	`curl -d '{"password":"S S"}' a.test`:                `curl -d '{"password":***}' a.test`,
	"curl -u ann:S a.test":                               "curl -u *** a.test",
	"curl --user 'ann:S S' a.test":                       "curl --user *** a.test",
	"AWS_SECRET_ACCESS_KEY=S make; ls":                   "AWS_SECRET_ACCESS_KEY=*** make; ls",
	"export PGPASSWORD='S S'":                            "export PGPASSWORD=***",
	"api_key = 'S'":                                      "api_key = ***",
	"twine upload --password S dist":                     "twine upload --password *** dist",
	"echo ghp_SS | gh auth login":                        "echo *** | gh auth login",
	"echo '-----BEGIN PRIVATE KEY-----\nS\n-----END'":    "echo '-----BEGIN PRIVATE KEY-----***-----END'",
}

const secret = "h0rseBatteryStaple"

// fill leaves the capital letters of words alone.
func fill(form, value string) string {
	keep := strings.NewReplacer("AWS_SECRET_ACCESS_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "PGPASSWORD", "S", value)
	return keep.Replace(form)
}

func TestCredentialsAreMasked(t *testing.T) {
	for form, want := range forms {
		if got := Text(fill(form, secret)); got != want || Text(got) != got {
			t.Errorf("%s: got %q, and then %q", form, got, Text(got))
		}
	}
}

func TestOtherCommandsAreKept(t *testing.T) {
	for _, command := range []string{
		"git clone ssh://git@git.test/a.git git@git.test:b.git", "npm view http://npm.test:4873/@scope/a", "curl http://[::1]:80/@me",
		"curl https://a.test?to=ann@b.test", "docker run -u 1000:1000 a", "git push -u origin main", "run --max_tokens=5 --token-file /a",
		"docker login --password-stdin", "gh auth login --with-token < file", "if token == 1: pass", "pip install flask-sqlalchemy-migrations-extra",
	} {
		if got, args := Text(command), strings.Fields(command); got != command || (!slices.Contains(args, "<") && !slices.Equal(Args(args), args)) {
			t.Errorf("%q became %q and %q", command, got, Args(args))
		}
	}
}

func TestAValueInItsOwnArgumentIsMasked(t *testing.T) {
	args := []string{"tool", "--api-key", "a b", "--password=c d", "-u", "ann:e f", "https://ann:cutsh…"}
	if got := Args(args); !slices.Equal(got, []string{"tool", "--api-key", Mask, "--password=" + Mask, "-u", Mask, "https://***…"}) || args[2] != "a b" {
		t.Errorf("got %q from %q", got, args)
	}
}

func TestNoSecretSurvivesInAnyScript(t *testing.T) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random, all := rand.New(rand.NewPCG(1, 2)), slices.Sorted(maps.Keys(forms))
	for range 500 {
		value := make([]byte, 10+random.IntN(30))
		for i := range value {
			value[i] = letters[random.IntN(len(letters))]
		}
		var script string
		for range 1 + random.IntN(4) {
			script += fill(all[random.IntN(len(all))], string(value)) + []string{"; ", " && ", "\n", " | "}[random.IntN(4)]
		}
		if got := Args([]string{"sh", "-c", script})[2]; strings.Contains(got, string(value)) {
			t.Fatalf("%q became %q", script, got)
		}
	}
}

func FuzzText(f *testing.F) {
	for form := range forms {
		f.Add(form)
	}
	f.Fuzz(func(t *testing.T, before string) {
		if got := Text(before + " https://ann:" + secret + "@git.test"); strings.Contains(got, secret) && !strings.Contains(before, secret) {
			t.Errorf("got %q", got)
		}
	})
}
