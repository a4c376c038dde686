package imagebuild

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// User is the user that a build step or a start command runs as.
type User struct {
	guestwire.Account
	groups []uint32
}

// Credential returns the IDs with which to start a process as this user.
func (u User) Credential() *syscall.Credential {
	return &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.groups}
}

// LookUp parses USER[:GROUP] as container runtimes do. A numeric ID needs no entry in /etc/passwd or /etc/group, and
// neither does the user root.
func LookUp(text string) (User, error) {
	name, group, hasGroup := strings.Cut(text, ":")
	if name == "" || name == "root" {
		name = "0"
	}
	found := User{Account: guestwire.Account{Home: "/"}}
	uid, isNumber := number(name)
	lookUp := user.Lookup
	if isNumber {
		found.UID, lookUp = uid, user.LookupId
	}
	if account, err := lookUp(name); err == nil {
		found.Name, found.Home = account.Username, account.HomeDir
		found.UID, _ = number(account.Uid)
		found.GID, _ = number(account.Gid)
		groups, _ := account.GroupIds() // An image need not have /etc/group.
		for _, text := range groups {
			gid, _ := number(text)
			found.groups = append(found.groups, gid)
		}
	} else if !isNumber {
		return found, fmt.Errorf("the image's /etc/passwd has no user %.64q; add the user in an earlier step, or give a number", name)
	}
	if !hasGroup {
		return found, nil
	}
	if entry, err := user.LookupGroup(group); err == nil {
		group = entry.Gid
	}
	found.groups = nil
	if found.GID, isNumber = number(group); !isNumber {
		return found, fmt.Errorf("the image's /etc/group has no group %.64q; add the group in an earlier step, or give a number", group)
	}
	return found, nil
}

func number(text string) (uint32, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	return uint32(n), err == nil
}

// AddUser adds an account, with a group and a home folder, unless the image has one of that name. It needs no useradd.
func AddUser(name string) error {
	if _, err := user.Lookup(name); err == nil {
		return nil
	}
	id := 1000
	for ; ; id++ {
		_, noUser := user.LookupId(strconv.Itoa(id))
		if _, noGroup := user.LookupGroupId(strconv.Itoa(id)); noUser != nil && noGroup != nil {
			break
		}
	}
	home, shell := "/home/"+name, "/bin/bash"
	if _, err := os.Stat(shell); err != nil {
		shell = "/bin/sh"
	}
	return errors.Join(
		appendLine("/etc/passwd", fmt.Sprintf("%s:*:%d:%d::%s:%s", name, id, id, home, shell)),
		appendLine("/etc/group", fmt.Sprintf("%s:*:%d:", name, id)),
		os.MkdirAll(home, 0o755), os.Chown(home, id, id),
	)
}

func appendLine(path, line string) error {
	text, err := os.ReadFile(path)
	if err != nil && !os.IsNotExist(err) {
		return err
	}
	return os.WriteFile(path, []byte(strings.TrimLeft(strings.TrimRight(string(text), "\n")+"\n"+line+"\n", "\n")), 0o644)
}
