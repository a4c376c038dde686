package guestwire

// Program is where the guest's program is in a sandbox.
const Program = "/.paddock/paddock-guest"

const (
	// EnvReady in a container's environment is a shell command that has to succeed before the guest serves.
	EnvReady = "PADDOCK_READY"
	// EnvDefaultUser, in the environment of a container that runs as root, names the user for envd calls that do not
	// specify one.
	EnvDefaultUser = "PADDOCK_DEFAULT_USER"
)

// BuildExitRestarted is the exit code of `paddock-guest build layer` in a container that has restarted since the build
// began.
const BuildExitRestarted = 75

// Account is what `paddock-guest build account` prints of a user.
type Account struct {
	// Name is empty if the UID is not in /etc/passwd.
	Name string `json:"name"`
	UID  uint32 `json:"uid"`
	GID  uint32 `json:"gid"`
	Home string `json:"home"`
}
