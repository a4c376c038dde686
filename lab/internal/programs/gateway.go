package programs

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
)

// Gateway returns the path of Traefik. It is never built from source, which would also need its web pages.
func Gateway(ctx context.Context, cacheDir string) (string, error) {
	prefix := filepath.Join(cacheDir, "programs", "gateway-"+cache.Key(gatewayPackage))
	if err := fillPrefix(ctx, prefix, gatewayPackage); err != nil {
		return "", fmt.Errorf("the gateway needs micromamba on PATH: %w", err)
	}
	return filepath.Join(prefix, "bin", "traefik"), nil
}
