// Package redact masks the credentials that command lines commonly contain, so that a record of commands does not store
// them. It matches patterns, so it misses a secret that looks like any other word.
package redact

import (
	"regexp"
	"slices"
	"strings"
)

// Mask takes the place of a credential.
const Mask = "***"

const (
	// secretName matches the end of the name of a variable, flag, parameter or header whose value is secret.
	secretName = `(?:token|secret|passw(?:or)?d|passphrase|(?:api|access|secret|private)[_-]?key)`
	// shellWord matches one shell word. The closing quote is optional, because long commands are truncated. Mask
	// matches as a whole word, so masking a text twice changes nothing.
	shellWord = `(?:\*\*\*\B|"[^"]*"?|'[^']*'?|[^\s&;|'"=][^\s&;|'"]*)`
	// login matches the "user:" of user:password. It does not match a user that starts with a digit, which is assumed
	// to be a UID:GID pair.
	login = `[^\s\d:'"-][^\s:'"]*:`
)

// rule keeps what its pattern's first and second groups match, and masks what is between them.
type rule struct {
	// hints are lower-case substrings. The pattern runs only if the text contains one, because that test is much
	// faster.
	hints   []string
	pattern *regexp.Regexp
}

var secretNameHints = []string{"token", "secret", "pass", "key"}

var rules = []rule{
	// Mask a URL's user name as well as its password, because many hosts accept a token as the user name. A user name
	// with no password is masked only for HTTP, because SSH user names are not secret.
	{[]string{"://"}, regexp.MustCompile(`(://)(?:[^\s/?#:]*:[^\s/?#]*|[^\s/:@\[]*:(?:[^\s\d]|\d+[^\s\d/?#])\S*?)(@)`)},
	{[]string{"http"}, regexp.MustCompile(`(?i)(https?://)[^\s/?#]+(@)`)},
	// A truncated URL may have lost the @ that follows its credentials.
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
