package process

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// User is a user of the image that the guest can act for.
type User struct {
	Name, Home string
	Credential syscall.Credential
}

// OtherUser finds a user by name or number. It returns nil for "" and for the guest's own user.
func OtherUser(name string) (*User, error) {
	if name == "" {
		return nil, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		if account, err = user.LookupId(name); err != nil {
			return nil, fmt.Errorf("the image's /etc/passwd has no user %.64q", name)
		}
	}
	if account.Uid == strconv.Itoa(os.Geteuid()) {
		return nil, nil
	}
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("cannot run as %q: the sandbox runs as user %d, and only one that runs as root can change users",
			name, os.Geteuid())
	}
	if !mayChangeUsers() {
		return nil, fmt.Errorf("cannot run as %q: the template must leave the container the capabilities SETUID, SETGID and KILL", name)
	}
	groups, _ := account.GroupIds() // An image need not have /etc/group.
	var ids []uint32
	for _, text := range append([]string{account.Uid, account.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("the image gives user %q the bad id %q", name, text)
		}
		ids = append(ids, uint32(id))
	}
	return &User{account.Username, account.HomeDir, syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[1:]}}, nil
}
