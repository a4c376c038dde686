package envd

import (
	"cmp"
	"context"
	"os"
	osuser "os/user"
	"path"
	"slices"
	"strings"

	"connectrpc.com/connect"

	"github.com/paddock-sandbox/paddock/guest/internal/files"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// defaultUser is the account of E2B's own templates, which many programs name. In an image without it, it means the container's own.
const defaultUser = "user"

// account is the user that a call is for. All but files are unset for the container's own user.
type account struct {
	files      *files.Service
	name, home string
	owner      *files.Owner
}

func (s *server) userNamed(name string) (account, error) {
	name = cmp.Or(name, os.Getenv(guestwire.EnvDefaultUser))
	if name == defaultUser {
		if _, err := osuser.Lookup(name); err != nil {
			name = ""
		}
	}
	other, err := process.OtherUser(name)
	if other == nil {
		return account{files: s.files}, err
	}
	owner := &files.Owner{UID: int(other.Credential.Uid), GID: int(other.Credential.Gid)}
	return account{files: s.files, name: name, home: other.Home, owner: owner}, nil
}

func (s *server) userOf(ctx context.Context) (account, error) {
	user, err := s.userNamed(headerOf(ctx).Get(guestwire.HeaderUser))
	if err != nil {
		return user, failure(connect.CodeInvalidArgument, "%v; name no user to get the sandbox's own", err)
	}
	return user, nil
}

// path reads a name as the user's own command would, and tidies it, since the dialect's answers repeat the path.
func (a account) path(name string) string {
	if path.IsAbs(a.home) && (name == "~" || strings.HasPrefix(name, "~/")) {
		name = a.home + name[1:]
	}
	name = a.files.Path(name)
	if !slices.Contains(strings.Split(name, "/"), "..") {
		return path.Clean(name)
	}
	// Dots that follow a link climb from the link's target.
	if resolved, err := a.files.EntryBelow("/", name); err == nil {
		return resolved
	}
	return name // Using it fails for the same cause.
}
