// Command lab runs a throwaway Kubernetes cluster with gVisor on one Linux machine. See docs/lab.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock-sandbox/paddock/lab/internal/cache"
	"github.com/paddock-sandbox/paddock/lab/internal/instance"
	"github.com/paddock-sandbox/paddock/lab/internal/node"
)

// workspace holds what every command needs: the paths of the checkout and the cache, and the lab's name.
type workspace struct {
	checkout string
	cache    string
	name     string
}

func main() {
	node.TakeOver()
	w := &workspace{}
	root := &cobra.Command{
		Use:               "lab",
		Short:             "Run a throwaway Kubernetes cluster with gVisor on this machine",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(*cobra.Command, []string) error { return w.locate() },
	}
	root.PersistentFlags().StringVar(&w.name, "name", os.Getenv("LAB"), "the lab's name, to run several side by side (default $LAB)")
	root.AddCommand(w.checkCommand(), w.setupCommand(), w.provisionCommand(), w.upCommand(), w.inCommand(), w.nodesCommand(),
		w.loadCommand(), w.killNodeCommand(), w.apiCommand(), w.downCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func (w *workspace) locate() (err error) {
	if _, err := os.Stat(filepath.Join("lab", "programs")); err != nil {
		return errors.New("run this from the root of the Paddock checkout")
	}
	if w.checkout, err = os.Getwd(); err != nil {
		return err
	}
	if w.checkout, err = filepath.EvalSymlinks(w.checkout); err != nil {
		return err
	}
	w.cache, err = cache.Dir()
	return err
}

func (w *workspace) open() (*instance.Lab, error) { return instance.Open(w.checkout, w.cache, w.name) }

// change calls do with the lab locked, so that no other command changes it at the same time.
func (w *workspace) change(do func(*instance.Lab) error) error {
	lab, err := w.open()
	if err != nil {
		return err
	}
	unlock, err := lab.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	return do(lab)
}
