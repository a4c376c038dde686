package claim

import (
	"testing"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestWishOfEitherVersion(t *testing.T) {
	for _, c := range []struct {
		template, warmpool, pool string
		env                      int
		want                     wish
	}{
		{template: "t", want: wish{template: "t"}},
		{template: "t", warmpool: "default", want: wish{template: "t"}},
		{template: "t", warmpool: "none", want: wish{template: "t", cold: true}},
		{template: "t", warmpool: "p", want: wish{template: "t", pool: "p"}},
		{template: "t", warmpool: "shadow-pool-t", want: wish{template: "t"}},
		{template: "t", warmpool: "shadow-pool-u", want: wish{template: "t", pool: "shadow-pool-u"}},
		{pool: "none", want: wish{pool: "none"}},
		{pool: "shadow-pool-t", want: wish{template: "t"}},
		{pool: "p", env: 1, want: wish{pool: "p", cold: true}},
	} {
		spec := extensions.SandboxClaimSpec{WarmPool: c.warmpool, Env: make([]extensions.EnvVar, c.env)}
		spec.SandboxTemplateRef.Name, spec.WarmPoolRef.Name = c.template, c.pool
		if got := wishOf(&spec); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
