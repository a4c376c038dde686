package guest

import (
	"errors"
	"flag"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-sandbox/paddock/guest/internal/saveport"
	"github.com/paddock-sandbox/paddock/internal/runtime/fencecheck"
	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
)

type serveOptions struct {
	root    string
	bind    string
	port    int
	fence   fencecheck.Check
	command []string

	// A limit of 0 is none.
	memoryLimit, diskLimit int64
	folderLimits           map[string]int64

	// kept has the path for each key.
	kept       map[string]string
	savePort   int
	stateDir   string
	stopGrace  time.Duration
	awaitFiles bool
}

func parseServeFlags(args []string) (serveOptions, error) {
	opts := serveOptions{folderLimits: map[string]int64{}, kept: map[string]string{}}
	flags := flag.NewFlagSet("serve", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&opts.root, "root", "", "work folder")
	flags.StringVar(&opts.bind, "bind", "", "address to listen on (default: all)")
	flags.IntVar(&opts.port, "port", guestwire.Port, "port to listen on")
	egressFlag(flags, &opts.fence)
	flags.Func("memory-limit", "the container's memory limit", func(text string) error { return parseBytes(text, &opts.memoryLimit) })
	flags.Func("disk-limit", "the container's limit of ephemeral storage",
		func(text string) error { return parseBytes(text, &opts.diskLimit) })
	flags.Func("folder-limit", "a volume's size limit", opts.addFolderLimit)
	flags.Func("keep", "a folder to save", opts.addKept)
	flags.IntVar(&opts.savePort, "save-port", guestwire.SavePort, "port for the calls that save and restore")
	flags.StringVar(&opts.stateDir, "state-dir", "", "folder that outlives the container")
	flags.DurationVar(&opts.stopGrace, "stop-grace", 30*time.Second, "time that COMMAND gets to stop")
	flags.BoolVar(&opts.awaitFiles, "await-files", false, "run nothing until the kept folders have been put back")
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	opts.command = flags.Args()
	switch {
	case opts.root == "":
		return opts, errors.New("--root is required")
	case opts.stopGrace < 0:
		return opts, errors.New("--stop-grace must be 0s or more")
	case len(opts.kept) > 0:
		return opts, saveport.CheckEnvironment()
	case opts.awaitFiles:
		return opts, errors.New("--await-files needs a folder to wait for; add --keep KEY=PATH")
	}
	return opts, nil
}

func parseBytes(text string, into *int64) (err error) {
	if *into, err = strconv.ParseInt(text, 10, 64); err != nil || *into < 0 {
		return errors.New("it must be a number of bytes, with no unit")
	}
	return nil
}

func (o *serveOptions) addFolderLimit(text string) error {
	// A path may have an equals sign, and a number has none.
	at := strings.LastIndexByte(text, '=')
	var limit int64
	if at < 0 || !filepath.IsAbs(text[:at]) || parseBytes(text[at+1:], &limit) != nil {
		return errors.New("it must be PATH=BYTES, with an absolute path")
	}
	o.folderLimits[filepath.Clean(text[:at])] = limit
	return nil
}

func (o *serveOptions) addKept(text string) error {
	key, path, _ := strings.Cut(text, "=")
	if key == "" || !filepath.IsAbs(path) {
		return errors.New("it must be KEY=PATH, with an absolute path")
	}
	path = filepath.Clean(path)
	if o.kept[key] != "" || slices.Contains(slices.Collect(maps.Values(o.kept)), path) {
		return errors.New("each key and each path may be given only once")
	}
	o.kept[key] = path
	return nil
}
