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

// defaultUser is the account in E2B's own templates, which many programs ask for by name. In an image without that
// account, the name means the container's own user.
const defaultUser = "user"

// account is the user that a call acts as. For the container's own user, only the files field is set.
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

// path converts a name to an absolute path, as a command run by this user would. It also cleans the path, because
// envd's responses include it.
func (a account) path(name string) string {
	if path.IsAbs(a.home) && (name == "~" || strings.HasPrefix(name, "~/")) {
		name = a.home + name[1:]
	}
	name = a.files.Path(name)
	if !slices.Contains(strings.Split(name, "/"), "..") {
		return path.Clean(name)
	}
	// A ".." after a symbolic link means the parent of the link's target, so path.Clean would be wrong here.
	if resolved, err := a.files.EntryBelow("/", name); err == nil {
		return resolved
	}
	return name // The operation on this path will fail with the same error.
}
