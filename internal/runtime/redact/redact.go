// Package redact masks the credentials that command lines commonly hold, so that a record of commands does not keep them.
// It goes by their form, so a secret that looks like any other word is not found.
package redact

import (
	"regexp"
	"slices"
	"strings"
)

// Mask takes the place of a credential.
const Mask = "***"

const (
	// secretName is how the name of a variable, flag, parameter or header ends if its value is secret.
	secretName = `(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|secret|private)[_-]?key)`
	// shellWord may lack its closing quote, because long commands are cut. A mask is a whole word, so masking twice changes nothing.
	shellWord = `(?:\*\*\*\B|"[^"]*"?|'[^']*'?|[^\s&;|'"=][^\s&;|'"]*)`
	// login is user:password. One that starts with a digit is taken for a user's and a group's ID.
	login = `[^\s\d:'"-][^\s:'"]*:`
)

// rule keeps what its pattern's first and second groups match, and masks what is between them.
type rule struct {
	// hints are in lower case. Looking for them first is much quicker than running the pattern.
	hints   []string
	pattern *regexp.Regexp
}

var secretNameHints = []string{"token", "secret", "pass", "key"}

var rules = []rule{
	// The user goes with the password, since many hosts take a token in its place. SSH's users are no secret.
	{[]string{"://"}, regexp.MustCompile(`(://)(?:[^\s/?#:]*:[^\s/?#]*|[^\s/:@\[]*:(?:[^\s\d]|\d+[^\s\d/?#])\S*?)(@)`)},
	{[]string{"http"}, regexp.MustCompile(`(?i)(https?://)[^\s/?#]+(@)`)},
	// An address that was cut short may have lost its @.
	{[]string{"…"}, regexp.MustCompile(`(://)[^\s/@]+(…)$`)},
	{[]string{"authorization", "cookie"}, regexp.MustCompile(`(?i)((?:authorization|cookie)["']?:[ \t]*["']?)[^\s'"][^\n'"]*`)},
	{secretNameHints, regexp.MustCompile(`(?i)(` + secretName + `(?:=|["']?[ \t]*[=:][ \t]+|["']?:))` + shellWord)},
	{secretNameHints, regexp.MustCompile(`(?i)((?:^|\s)--?[\w-]*` + secretName + `[ \t]+)(?:"[^"]*"?|'[^']*'?|[^\s&;|'"<>-][^\s&;|'"]*)`)},
	{[]string{"-u", "-proxy-user"}, regexp.MustCompile(
		`((?:^|\s)(?:-u|--user|--proxy-user)[ =]+)(?:"` + login + `[^"]*"?|'` + login + `[^']*'?|` + login + shellWord + `?)`)},
	// These prefixes are those of GitHub, GitLab, model APIs, Slack, Hugging Face, npm, PyPI and JSON Web Tokens.
	{[]string{"gh", "github_pat_", "glpat-", "sk-", "xox", "hf_", "npm_", "pypi-", "eyj"}, regexp.MustCompile(
		`\b(?:(?:gh[pousr]|hf|npm)_[A-Za-z0-9]{20,}|(?:github_pat_|glpat-|sk-|xox[a-z]-|pypi-Ag)[\w-]{20,}|eyJ[\w-]{10,}\.[\w.-]{10,})`)},
	{[]string{"private key"}, regexp.MustCompile(`(PRIVATE KEY-----)\s*[A-Za-z0-9+/][^-]*`)},
}

var (
	secretFlag     = regexp.MustCompile(`(?i)^--?[\w-]*` + secretName + `$`)
	secretFlagWith = regexp.MustCompile(`(?is)^(--?[\w-]*` + secretName + `=).+`)
	loginArgument  = regexp.MustCompile(`^` + login)
	loginFlags     = []string{"-u", "--user", "--proxy-user"}
)

// Text masks the credentials in a script, an argument or a message.
func Text(text string) string {
	lower := strings.ToLower(text)
	for _, r := range rules {
		if slices.ContainsFunc(r.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			text = r.pattern.ReplaceAllString(text, "${1}"+Mask+"${2}")
		}
	}
	return text
}

// Args returns a masked copy of a command's arguments. A last argument that was cut short must end with "…".
func Args(args []string) []string {
	masked := slices.Clone(args)
	for i, arg := range args {
		if i > 0 && isSecretValue(args[i-1], arg) {
			masked[i] = Mask
		} else {
			masked[i] = Text(secretFlagWith.ReplaceAllString(arg, "${1}"+Mask))
		}
	}
	return masked
}

func isSecretValue(flag, value string) bool {
	if slices.Contains(loginFlags, flag) {
		return loginArgument.MatchString(value)
	}
	return secretFlag.MatchString(flag) && !strings.HasPrefix(value, "--")
}
