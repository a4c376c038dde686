package cli_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/internal/routerconn/standin"
)

func TestTokenPrintsOnlyTheToken(t *testing.T) {
	stand := standin.Start(t, cluster, "agent-sandbox")
	expect(t, stand, `TOKEN=$(paddock token my-claim --ttl 1h); echo "$TOKEN"`, 0, standin.Token("agent-sandbox", "my-claim", "3600")+"\n", "X-Sandbox-ID: my-claim")
	expect(t, stand, `paddock token`, 125, "", "name one claim")
	expect(t, stand, `paddock token box --ttl 0`, 125, "", "at least 1s")
	expect(t, stand, `paddock token box --ttl 13h`, 125, "", "to 12h")
}
