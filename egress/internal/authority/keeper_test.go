package authority

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/internal/testing/testenv"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// accepts reports whether a client that trusts some authorities accepts what a replica shows it.
func accepts(trusted string, replica *Keeper) bool {
	options := x509.VerifyOptions{DNSName: "a.test", Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM([]byte(trusted))
	chain := must(replica.Current().Certificate("a.test")).Certificate
	for _, link := range chain[1:] {
		options.Intermediates.AddCert(must(x509.ParseCertificate(link)))
	}
	_, err := must(x509.ParseCertificate(chain[0])).Verify(options)
	return err == nil
}

func verifies(keys jose.JSONWebKeySet, token string) bool {
	return must(jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.ES256})).Claims(keys, &Identity{}) == nil
}

func TestARotationBreaksNoClientAndDestroysTheOldKeys(t *testing.T) {
	cluster := testenv.Start(t)
	secrets := must(corev1client.NewForConfig(cluster.Config)).Secrets(cluster.Namespace(t))
	must(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: SecretName}}, metav1.CreateOptions{}))
	// The story is in the past, so that every certificate is valid now.
	now := time.Now().Add(-(maxGenerations + 3) * rotateAfter)
	quick, slow := &Keeper{Secrets: secrets}, &Keeper{Secrets: secrets}
	after := func(wait time.Duration, replicas ...*Keeper) {
		now = now.Add(wait)
		for _, replica := range replicas {
			if err := replica.Refresh(t.Context(), now); err != nil {
				t.Fatal(err)
			}
		}
	}
	token := func() string { return must(quick.Current().Token(Identity{}, "https://a.test")) }
	after(0, quick, slow)
	sleeper, first := quick.Current().PEM, token()

	after(rotateAfter, quick)
	if fresh := quick.Current().PEM; fresh == sleeper || !accepts(fresh, slow) || !verifies(slow.Current().Keys, token()) {
		t.Error("a replica that is behind does not work with one that has rotated")
	}
	after(settle, quick, slow)
	if !accepts(sleeper, quick) || !verifies(quick.Current().Keys, first) || !verifies(slow.Current().Keys, token()) {
		t.Error("what was handed out before the rotation is refused right after it")
	}
	after(2*overlap, quick)
	secret := must(secrets.Get(t.Context(), SecretName, metav1.GetOptions{}))
	if strings.Count(string(secret.Data[dataKey]), `"key"`) != 1 || strings.Contains(quick.Current().PEM, sleeper) || verifies(quick.Current().Keys, first) {
		t.Error("the old keys are still there")
	}

	before := quick.Current().PEM
	secret.Annotations = map[string]string{api.AnnotationRotate: "now"}
	must(secrets.Update(t.Context(), secret, metav1.UpdateOptions{}))
	if after(0, quick, slow); quick.Current().PEM == before || quick.Current().PEM != slow.Current().PEM {
		t.Error("the annotation did not cause exactly one rotation")
	}
	for rotations := 3; rotations <= maxGenerations+1; rotations++ {
		after(rotateAfter, quick)
		if after(settle, quick); accepts(sleeper, quick) != (rotations <= maxGenerations) {
			t.Errorf("after %d rotations, the first authority is accepted: %v", rotations, accepts(sleeper, quick))
		}
	}
}
