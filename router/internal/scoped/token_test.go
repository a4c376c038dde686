package scoped

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
)

// These tests need days to pass, so the API server is a fake. The router's own tests use a real one.

func newIssuer() (*Issuer, *fake.Clientset) {
	cluster := fake.NewSimpleClientset(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: SecretName}})
	return NewIssuer(cluster.CoreV1().Secrets("n")), cluster
}

var box = Scope{Namespace: "n", Names: []string{"box"}, UID: "uid"}

func mint(t testing.TB, issuer *Issuer) string {
	token, _, err := issuer.Mint(t.Context(), "ada", box, routerwire.MaxTokenLifetime)
	if err != nil {
		t.Fatal(err)
	}
	return token
}

func sign(k key) string {
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: k.secret}, new(jose.SignerOptions).WithHeader("kid", k.id))
	token, _ := jwt.Signed(signer).Claims(Claims{Expiry: *jwt.NewNumericDate(time.Now().Add(time.Hour)), Sandbox: box}).Serialize()
	return routerwire.TokenPrefix + token
}

func TestEveryTokenLivesItsLifetimeAcrossRotations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, _ := newIssuer()
		expiries, headers := map[string]time.Time{}, map[string]bool{}
		for range 80 {
			token := mint(t, issuer)
			expiries[token], headers[strings.Split(token, ".")[1]] = time.Now().Add(routerwire.MaxTokenLifetime), true
			for token, expiry := range expiries {
				if _, err := issuer.Verify(t.Context(), token, ""); (err == nil) != time.Now().Before(expiry) {
					t.Fatalf("%s before its expiry: got %v", time.Until(expiry), err)
				}
			}
			time.Sleep(time.Hour - time.Second)
		}
		if len(headers) != 4 {
			t.Errorf("80 hours used %d keys", len(headers))
		}
	})
}

func TestAnOldKeyDiesEvenIfNothingReplacesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, _ := newIssuer()
		k, _ := issuer.ring.signing(t.Context())
		if _, err := issuer.Verify(t.Context(), sign(k), ""); err != nil {
			t.Fatal(err)
		}
		time.Sleep(keyLifetime)
		if _, err := issuer.Verify(t.Context(), sign(k), ""); !errors.Is(err, errInvalid) {
			t.Errorf("got %v", err)
		}
	})
}

func TestUnknownKeysCauseFewReadsAndLockOutNoKnownOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, cluster := newIssuer()
		token := mint(t, issuer)
		_, _ = issuer.Verify(t.Context(), token, "source")
		time.Sleep(time.Minute)
		cluster.ClearActions()
		for i := range 200 {
			_, _ = issuer.Verify(t.Context(), sign(key{strconv.Itoa(i), make([]byte, keyBytes)}), "source")
		}
		if _, err := issuer.Verify(t.Context(), token, "source"); err != nil || len(cluster.Actions()) > 51 {
			t.Errorf("got %v after %d reads", err, len(cluster.Actions()))
		}
	})
}

func FuzzOnlyMintedClaimsVerify(f *testing.F) {
	issuer, _ := newIssuer()
	genuine := mint(f, issuer)
	want, _ := issuer.Verify(f.Context(), genuine, "")
	k, _ := issuer.ring.signing(f.Context())
	parts, encode := strings.Split(genuine, "."), base64.RawURLEncoding.EncodeToString
	edited := encode([]byte(`{"exp":99999999999,"sandbox":{"uid":"other"}}`))
	f.Add(genuine)
	f.Add(sign(key{k.id, make([]byte, keyBytes)}))
	f.Add(routerwire.TokenPrefix + parts[1] + "." + edited + "." + parts[3])
	f.Add(routerwire.TokenPrefix + encode([]byte(`{"alg":"none","kid":"`+k.id+`"}`)) + "." + edited + ".")
	f.Fuzz(func(t *testing.T, token string) {
		if got, err := issuer.Verify(t.Context(), token, ""); err == nil && got.ID != want.ID {
			t.Errorf("accepted %+v", got)
		}
	})
}

func TestARouterThatKnowsNoPortsRefusesATokenForOne(t *testing.T) {
	issuer, _ := newIssuer()
	scope := box
	scope.Port = 3000
	token, _, _ := issuer.Mint(t.Context(), "ada", scope, time.Hour)
	if claims, err := issuer.Verify(t.Context(), token, ""); err != nil || claims.Sandbox.Port != 3000 || claims.Sandbox.UID != box.UID {
		t.Fatalf("got %+v, %v", claims, err)
	}
	// Such a router reads only these claims, and refuses a token with no UID.
	var older Claims
	parsed, _ := jwt.ParseSigned(strings.TrimPrefix(token, routerwire.TokenPrefix), []jose.SignatureAlgorithm{jose.HS256})
	if err := parsed.UnsafeClaimsWithoutVerification(&older); err != nil || older.Sandbox.UID != "" {
		t.Errorf("got %+v, %v", older, err)
	}
}
