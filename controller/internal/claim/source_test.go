package claim

import (
	"testing"

	"github.com/paddock-sandbox/paddock/api/extensions"
)

func TestWishOfEitherVersion(t *testing.T) {
	for _, c := range []struct {
		template, warmpool, pool string
		env                      int
		want                     claimRequest
	}{
		{template: "t", want: claimRequest{template: "t"}},
		{template: "t", warmpool: "default", want: claimRequest{template: "t"}},
		{template: "t", warmpool: "none", want: claimRequest{template: "t", cold: true}},
		{template: "t", warmpool: "p", want: claimRequest{template: "t", pool: "p"}},
		{template: "t", warmpool: "shadow-pool-t", want: claimRequest{template: "t"}},
		{template: "t", warmpool: "shadow-pool-u", want: claimRequest{template: "t", pool: "shadow-pool-u"}},
		{pool: "none", want: claimRequest{pool: "none"}},
		{pool: "shadow-pool-t", want: claimRequest{template: "t"}},
		{pool: "p", env: 1, want: claimRequest{pool: "p", cold: true}},
	} {
		spec := extensions.SandboxClaimSpec{WarmPool: c.warmpool, Env: make([]extensions.EnvVar, c.env)}
		spec.SandboxTemplateRef.Name, spec.WarmPoolRef.Name = c.template, c.pool
		if got := requestOf(&spec); got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
