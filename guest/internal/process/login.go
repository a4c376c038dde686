package process

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// loginVariable passes the restorePath script to the shell in the environment, so that ps and the shell's error
	// messages show only the short runLoginVariable.
	loginVariable    = "PADDOCK_AFTER_LOGIN"
	runLoginVariable = `eval "${` + loginVariable + `-}"`

	// restorePath is a shell script that puts $_paddock_path back into PATH if the login profiles dropped it. It
	// inserts it before the first system folder, so folders that a profile prepends, as nvm and rustup do, stay in
	// front.
	restorePath = `
case ":$PATH:" in *":$_paddock_path:"*) ;; *)
	_paddock_front=":$PATH:"
	for _paddock_dir in /usr/local/sbin /usr/local/bin /usr/sbin /usr/bin /sbin /bin; do
		case $_paddock_front in *:$_paddock_dir:*) _paddock_front=${_paddock_front%%:$_paddock_dir:*}: ;; esac
	done
	_paddock_front=${_paddock_front#:}
	PATH=$_paddock_front$_paddock_path:${PATH#"$_paddock_front"}
esac
unset _paddock_path _paddock_front _paddock_dir ` + loginVariable
)

// keepPath changes a login shell's arguments and environment so that it keeps the PATH in env. Debian's and Alpine's
// /etc/profile replace PATH, which loses the image's own folders. Any other command is returned as it is.
func keepPath(args, env []string) (newArgs, newEnv []string) {
	path, at := valueOf(env, "PATH"), scriptIndex(args)
	flags := args[1:]
	if at >= 0 && strings.HasPrefix(args[at], "-") { // It is one more option, and not the script.
		return args, env
	}
	if at >= 0 {
		flags = args[1:at]
	}
	if path == "" || !slices.Contains(shells, filepath.Base(args[0])) || !slices.ContainsFunc(flags, isLoginFlag) {
		return args, env
	}
	extra := []string{loginVariable + "=_paddock_path='" + strings.ReplaceAll(path, "'", `'\''`) + "'" + restorePath}
	if at >= 0 {
		args = slices.Clone(args)
		args[at] = runLoginVariable + "; " + args[at] // No newline, so line numbers in errors stay right.
	} else {
		// An interactive bash runs this after its profiles and before its first prompt.
		extra = append(extra, "PROMPT_COMMAND="+runLoginVariable+"; "+cmp.Or(valueOf(env, "PROMPT_COMMAND"), ":"))
	}
	env, _ = overlayEnv(env, extra) // These entries are well formed.
	return args, env
}

func isLoginFlag(arg string) bool {
	return arg == "--login" || strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.Contains(arg, "l")
}

func valueOf(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}
