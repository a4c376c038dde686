package process

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// becomeUser returns what makes a command run as the user of that name or number: the credential, which is nil for
// the guest's own user, and the variables that a login would set.
func becomeUser(name string) (*syscall.Credential, []string, error) {
	if name == "" {
		return nil, nil, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		if account, err = user.LookupId(name); err != nil {
			return nil, nil, fmt.Errorf("the image's /etc/passwd has no user %.64q", name)
		}
	}
	if account.Uid == strconv.Itoa(os.Geteuid()) {
		return nil, nil, nil
	}
	if os.Geteuid() != 0 {
		return nil, nil, fmt.Errorf("cannot run as %q: the sandbox runs as user %d, and only one that runs as root can change users", name, os.Geteuid())
	}
	if !mayChangeUsers() {
		return nil, nil, fmt.Errorf("cannot run as %q: the template must leave the container the capabilities SETUID, SETGID and KILL", name)
	}
	groups, _ := account.GroupIds() // An image need not have /etc/group.
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, nil, fmt.Errorf("the image gives user %q the bad id %q", name, text)
		}
		ids = append(ids, uint32(id))
	}
	variables := []string{"HOME=" + account.HomeDir, "USER=" + account.Username, "LOGNAME=" + account.Username}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[1:]}, variables, nil
}
