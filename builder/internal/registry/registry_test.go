package registry

import (
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestANamespaceReachesOnlyWhatIsItsOwn(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host, hash := server.Listener.Addr().String(), strings.Repeat("a", 64)
	r, err := New(host+"/builds", nil, "")
	if err != nil {
		t.Fatal(err)
	}
	of := func(name string, uid types.UID) Repository {
		return r.Of(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uid}})
	}
	red, blue := of("red", "1"), of("re", "2")
	image, err := red.Put(t.Context(), "app", empty.Image)
	if err != nil || red.PutFiles(t.Context(), hash, strings.NewReader("archive")) != nil {
		t.Fatal(err)
	}
	if _, err := red.Base(t.Context(), image); err != nil {
		t.Errorf("its own image: %v", err)
	}
	other := httptest.NewServer(nil)
	defer other.Close()
	for name, want := range map[string]string{
		image:                                   "another namespace",
		host + "/builds/re/../red:app":          "dots",
		host + "//builds/red:app":               "empty part",
		other.Listener.Addr().String() + "/app": "builder.baseRegistries",
	} {
		if _, err := blue.Base(t.Context(), name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
	for repository, want := range map[Repository]bool{red: true, blue: false, of("red", "3"): false} {
		if has, err := repository.HasFiles(t.Context(), hash); has != want || err != nil {
			t.Errorf("%s with the UID %s has the files: %v, %v", repository.own, repository.salt, has, err)
		}
	}
}
