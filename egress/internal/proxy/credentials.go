package proxy

import (
	"context"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/egress/internal/allow"
	"github.com/paddock-sandbox/paddock/egress/internal/authority"
	"github.com/paddock-sandbox/paddock/egress/internal/mask"
	"github.com/paddock-sandbox/paddock/egress/internal/secrets"
	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// addSecrets puts values in place of placeholders, and sets the headers that the sandbox's owner has asked for.
func (r *request) addSecrets() *allow.Denial {
	asked := r.in.Header
	if r.secure && len(r.route.Headers) > 0 {
		asked = asked.Clone()
		for _, header := range r.route.Headers {
			asked.Set(header.Name, strings.TrimSpace(header.Scheme+" "+egresswire.Placeholder(header.Secret)))
		}
	}
	for name, values := range asked {
		for _, value := range values {
			filled, denial := r.fill(name, value)
			if denial != nil {
				return denial
			}
			if filled == value {
				continue
			}
			// Servers join repeated fields, which would put the value among other text.
			if countFields(asked, name) > 1 {
				return allow.Denyf(allow.SecretNotAllowed,
					"The header %.64s has a placeholder, and is repeated. Send it once.", name)
			}
			r.set[name] = []string{filled}
		}
	}
	return nil
}

func countFields(header http.Header, name string) (n int) {
	for other, values := range header {
		if fieldName(other) == fieldName(name) {
			n += len(values)
		}
	}
	return n
}

// fieldName returns a header's canonical name with underscores as hyphens, since some servers treat the two alike.
func fieldName(name string) string {
	return http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))
}

// These limit the text before a secret in a header. Longer text could push the secret to where a server truncates its
// error message, and the mask cannot find a short piece of a secret.
const maxSchemeBytes, maxUserBytes = 24, 128

// fill replaces a placeholder in a header's value with the secret. The placeholder must stand alone, follow a scheme
// such as Bearer, or be either half of Basic auth. Among other text it is refused, because a server's parser might then
// quote a piece of the secret in an error, which the mask would miss.
func (r *request) fill(header, value string) (string, *allow.Denial) {
	scheme, credential, hasScheme := strings.Cut(value, " ")
	if hasScheme && strings.EqualFold(scheme, "Basic") {
		pair, err := base64.StdEncoding.DecodeString(credential)
		if err == nil && strings.Contains(string(pair), egresswire.PlaceholderPrefix) {
			return r.fillBasic(header, string(pair))
		}
	}
	if !strings.Contains(value, egresswire.PlaceholderPrefix) {
		return value, nil
	}
	if hasScheme && len(scheme) <= maxSchemeBytes &&
		strings.Trim(strings.ToLower(scheme), "abcdefghijklmnopqrstuvwxyz0123456789-") == "" {
		filled, denial := r.valueOf(header, credential)
		return scheme + " " + filled, denial
	}
	return r.valueOf(header, value)
}

func (r *request) fillBasic(header, pair string) (string, *allow.Denial) {
	user, password, _ := strings.Cut(pair, ":")
	if len(user) > maxUserBytes {
		return "", allow.Denyf(allow.SecretNotAllowed,
			"With a placeholder, the user of Basic auth may have up to %d bytes.", maxUserBytes)
	}
	for _, half := range []*string{&user, &password} {
		if strings.Contains(*half, egresswire.PlaceholderPrefix) {
			var denial *allow.Denial
			if *half, denial = r.valueOf(header, *half); denial != nil {
				return "", denial
			}
		}
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	r.hidden = append(r.hidden, mask.Whole(strings.TrimRight(encoded, "=")))
	return "Basic " + encoded, nil
}

// valueOf returns the secret for a placeholder. It is the only place that hands out a secret's value, so every check is
// here.
func (r *request) valueOf(header, placeholder string) (string, *allow.Denial) {
	name, whole := egresswire.SecretOf(placeholder)
	switch {
	case !whole:
		return "", allow.Denyf(allow.SecretNotAllowed,
			"The header %.64s has a placeholder among other text. Send it alone, after a word such as Bearer, or in Basic auth.",
			header)
	case !r.secure:
		return "", allow.Denyf(allow.SecretNotAllowed,
			"The secret %s is never sent over plain HTTP. Use https://%s.", name, r.name())
	case !slices.Contains(r.route.Secrets, name):
		return "", r.notGranted(name)
	}
	secret, denial := r.secret(r.ctx, name)
	if denial != nil {
		return "", denial
	}
	if !slices.Contains(secret.Headers, header) {
		return "", allow.Denyf(allow.SecretNotAllowed,
			"The secret %s may go in the headers %s, and not in %.64s. Its owner can name others in its annotation %s.",
			name, strings.Join(secret.Headers, ", "), header, api.AnnotationSecretHeaders)
	}
	r.used[name] = secret
	return secret.Value, nil
}

// secret reads a Secret, and checks that its own list of hosts includes this one.
func (r *request) secret(ctx context.Context, name string) (*secrets.Secret, *allow.Denial) {
	secret, err := r.Secrets.Get(ctx, r.Sandbox.Namespace, name)
	if err != nil {
		return nil, allow.Denyf(allow.SecretUnavailable, "The secret %s cannot be used: %v.", name, err)
	}
	if !secret.GoesTo(r.name(), r.Port) {
		return nil, allow.Denyf(allow.SecretNotAllowed,
			"The secret %s does not name %s. Its owner can add that to its annotation %s.",
			name, r.origin().Host, api.AnnotationSecretHosts)
	}
	return secret, nil
}

func (r *request) notGranted(name string) *allow.Denial {
	return allow.Denyf(allow.SecretNotAllowed,
		"This sandbox does not have the secret %s for this request to %s. "+
			"Its SandboxPolicy must list the secret for that host and path, and if it is on request, the claim must ask for it.",
		name, r.name())
}

// followSecrets ends a long request once one of its Secrets is deleted, or no longer names the host.
func (r *request) followSecrets() {
	if len(r.used) == 0 {
		return
	}
	go func() {
		for {
			select {
			case <-r.ctx.Done():
				return
			case <-time.After(secrets.Fresh):
			}
			for name := range r.used {
				if _, denial := r.secret(r.ctx, name); denial != nil {
					r.cancel(denial)
				}
			}
		}
	}()
}

// identityToken is a signed token that is cached for a while, so that not every request costs a signature.
type identityToken struct {
	text      string
	spellings []mask.Spelling
	renewAt   time.Time
	// claim is the claim that the token names. A token that was signed for a spare is replaced once the sandbox is
	// claimed.
	claim string
}

// addIdentity adds the sandbox's identity token if the policy asks for it. It always drops an identity header that the
// sandbox sent itself.
func (r *request) addIdentity() *allow.Denial {
	for name := range r.in.Header {
		if fieldName(name) == api.HeaderIdentity {
			r.set[name] = nil
		}
	}
	if !r.route.Identity || !r.secure {
		return nil
	}
	token, err := r.identity()
	if err != nil {
		return allow.Denyf(allow.UnknownCaller, "This sandbox's creator cannot be read from the Kubernetes API. Try again.")
	}
	r.set[api.HeaderIdentity], r.hidden = []string{token.text}, append(r.hidden, token.spellings...)
	return nil
}

func (r *request) identity() (identityToken, error) {
	owner, err := r.Directory.OwnerOf(r.ctx, r.Sandbox)
	if err != nil {
		return identityToken{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.token.renewAt) && r.token.claim == owner.Claim {
		return r.token, nil
	}
	// The audience is always the host, and a policy cannot change it, so one service cannot replay a token at another.
	text, err := r.Authority().Token(authority.Identity{
		Namespace: r.Sandbox.Namespace, Sandbox: r.Sandbox.Name, UID: r.Sandbox.UID, Claim: owner.Claim, Creator: owner.Creator,
	}, r.origin().String())
	if err == nil {
		// Only the signature is worth hiding.
		signature := text[strings.LastIndex(text, ".")+1:]
		r.token = identityToken{
			text: text, spellings: mask.Spellings(signature),
			renewAt: time.Now().Add(authority.TokenLifetime / 5), claim: owner.Claim,
		}
	}
	return r.token, err
}
