package cli_test

import (
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

func TestTokenPrintsOnlyTheToken(t *testing.T) {
	stand := fakerouter.Start(t, cluster, "agent-sandbox")
	expect(t, stand, `TOKEN=$(paddock token my-claim --ttl 1h); echo "$TOKEN"`, 0, fakerouter.Token("agent-sandbox", "my-claim", "3600")+"\n", "X-Sandbox-ID: my-claim")
	expect(t, stand, `paddock token box --port 3000`, 0, fakerouter.Token("agent-sandbox", "box", "900")+"\n", "X-Sandbox-Port: 3000")
	expect(t, stand, `paddock token box --port 0`, 125, "", "from 1 to 65535")
	expect(t, stand, `paddock token`, 125, "", "name one claim")
	expect(t, stand, `paddock token box --ttl 0`, 125, "", "at least 1s")
	expect(t, stand, `paddock token box --ttl 13h`, 125, "", "to 12h")
}

func TestPreviewPrintsOnlyTheLink(t *testing.T) {
	stand := fakerouter.Start(t, cluster, "agent-sandbox")
	link := "https://3000.previews.test/" + fakerouter.Token("agent-sandbox", "box", "3600")
	expect(t, stand, `paddock preview box 3000`, 0, link+"\n", "valid until")
	expect(t, stand, `paddock preview box`, 125, "", "name a sandbox and a port")
	expect(t, stand, `paddock preview box http`, 125, "", "from 1 to 65535")
	expect(t, stand, `paddock preview box 3000 --ttl 0`, 125, "", "at least 1s")
}
