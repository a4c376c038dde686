package guest

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/paddock-sandbox/paddock/guest/internal/gate"
	"github.com/paddock-sandbox/paddock/guest/internal/imagebuild"
	"github.com/paddock-sandbox/paddock/guest/internal/process"
	"github.com/paddock-sandbox/paddock/internal/files/mountpoints"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

// beganMark is a file created before the first scan, so no layer includes it. If it is missing, the container has
// restarted and lost the earlier steps' files.
const beganMark = "/.paddock-began"

var errRestarted = errors.New("the sandbox has restarted, and lost the files of the earlier steps")

// build runs one of the commands that the builder sends to a build's sandbox.
func build(args []string) int {
	var err error
	switch verb := args[0]; {
	case verb == "run" && len(args) > 3:
		return runStep(args[1], args[2], args[3:])
	case verb == "scan" && len(args) == 2:
		err = scanImage(args[1])
	case verb == "layer" && len(args) == 2:
		err = writeLayer(args[1])
	case verb == "copy" && len(args) == 5:
		err = copyIn(args[1], args[2], args[3], args[4])
	case verb == "mkdir" && len(args) == 3:
		var owner imagebuild.User
		if owner, err = imagebuild.LookUp(args[1]); err == nil {
			err = imagebuild.MakeFolder(args[2], int(owner.UID), int(owner.GID))
		}
	case verb == "add-user" && len(args) == 2:
		err = imagebuild.AddUser(args[1])
	case verb == "account" && len(args) == 2:
		var user imagebuild.User
		if user, err = imagebuild.LookUp(args[1]); err == nil {
			err = json.NewEncoder(os.Stdout).Encode(user.Account)
		}
	default:
		fmt.Fprint(os.Stderr, usage)
		return exitUsage
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		if errors.Is(err, errRestarted) {
			return guestwire.BuildExitRestarted
		}
		return exitFailure
	}
	return 0
}

// runStep runs one build step. It then kills any leftover processes, which could change files while the layer is read.
func runStep(user, dir string, command []string) int {
	processes := process.NewSupervisor(new(gate.Gate))
	defer processes.KillAll()
	for _, entry := range os.Environ() {
		// A step may store its environment in the image, where the guest's own variables would be out of place.
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PADDOCK_") || name == "GIT_CONFIG_PARAMETERS" {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.MkdirAll(dir, 0o755) // As in Docker, the first image need not have its own work folder.
	child, err := startAs(processes, user, dir, command)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return process.StartFailure(err).Code
	}
	return (<-child.Exited()).Code
}

// startAs starts a command with this program's streams, as USER[:GROUP]. An empty user or folder means the present one.
func startAs(processes *process.Supervisor, name, dir string, command []string) (*process.Child, error) {
	if name == "" {
		return processes.StartMain(command, nil)
	}
	user, err := imagebuild.LookUp(name)
	if err != nil {
		return nil, err
	}
	var env []string
	// The runtime has set HOME for root, unless the image sets it.
	if home := os.Getenv("HOME"); home == "" || home == "/" || home == "/root" {
		env = append(env, "HOME="+user.Home)
	}
	if dir != "" {
		env = append(env, "PWD="+dir)
	}
	// Programs open their streams again by name, as /dev/stdout, which only the owner may.
	_, _ = os.Stdout.Chown(int(user.UID), -1), os.Stderr.Chown(int(user.UID), -1)
	return processes.StartWith(command, env, dir, &syscall.SysProcAttr{Credential: user.Credential()})
}

// scan reads the image's files. /tmp is a volume, but a later step may need what an earlier one has left there.
func scan() (imagebuild.Index, error) {
	mark, err := os.Lstat(beganMark)
	if err != nil {
		return nil, errRestarted
	}
	mounts, err := mountpoints.Below("/")
	if err != nil {
		return nil, err
	}
	delete(mounts, "tmp")
	return imagebuild.Scan("/", mounts, mark.ModTime())
}

func scanImage(indexFile string) error {
	// The top of a volume lacks the sticky bit, and a layer would pass that mode on to the image.
	if err := errors.Join(os.Chmod("/tmp", fs.ModeSticky|0o777), os.WriteFile(beganMark, nil, 0o400)); err != nil {
		return err
	}
	index, err := scan()
	if err != nil {
		return err
	}
	return index.Save(indexFile)
}

func writeLayer(indexFile string) error {
	before, loadErr := imagebuild.LoadIndex(indexFile)
	after, scanErr := scan()
	if err := errors.Join(loadErr, scanErr); err != nil {
		return err
	}
	out := bufio.NewWriterSize(os.Stdout, 256<<10)
	return errors.Join(imagebuild.WriteLayer(out, "/", before, after), out.Flush(), after.Save(indexFile))
}

func copyIn(owner, mode, source, destination string) error {
	user, err := imagebuild.LookUp(owner)
	if err != nil {
		return err
	}
	step := imagebuild.Copy{Source: source, Destination: destination, UID: int(user.UID), GID: int(user.GID)}
	// COPY --chown=1000 means 1000:1000.
	if _, err := strconv.Atoi(owner); err == nil {
		step.GID = step.UID
	}
	if mode != "" {
		bits, err := strconv.ParseInt(mode, 8, 32)
		if err != nil {
			return err
		}
		step.Mode = new((&tar.Header{Mode: bits}).FileInfo().Mode())
	}
	return step.From(bufio.NewReaderSize(os.Stdin, 256<<10))
}
