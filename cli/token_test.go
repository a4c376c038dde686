package cli_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/routerconn/standin"
)

func TestTokenPrintsOnlyTheToken(t *testing.T) {
	stand := standin.Start(t, cluster, "agent-sandbox")
	example := regexp.MustCompile(`(?m)^TOKEN=\$\(paddock token .*`).Find(must(os.ReadFile("../docs/using.md")))
	expect(t, stand, string(example)+`; echo "$TOKEN"`, 0, standin.Token("agent-sandbox", "my-claim", "3600")+"\n", "X-Sandbox-ID: my-claim")
	expect(t, stand, `paddock token`, 125, "", "name one claim")
	expect(t, stand, `paddock token box --ttl 0`, 125, "", "at least 1s")
	expect(t, stand, `paddock token box --ttl 13h`, 125, "", "to 12h")
}
