package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock-sandbox/paddock/api/extensions"
	"github.com/paddock-sandbox/paddock/client"
	"github.com/paddock-sandbox/paddock/internal/kube/sandboxstate"
	"github.com/paddock-sandbox/paddock/internal/runtime/display"
)

type topJSON struct {
	Pools     []poolJSON `json:"pools"`
	Sandboxes []usedJSON `json:"sandboxes"`
}

type poolJSON struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Template  string `json:"template"`
	Size      int32  `json:"size"`
	Ready     int32  `json:"ready"`
	Claims    int    `json:"claims"`
}

type usedJSON struct {
	client.Info
	usage
}

func newTopCommand(clusterFlags *clusterFlags) *cobra.Command {
	var output outputFlag
	var everywhere, once bool
	var interval time.Duration
	cmd := &cobra.Command{
		Use:   "top [flags]",
		Short: "Watch pools and sandboxes",
		Long: `Show pools and sandboxes until Ctrl-C, stuck and busy ones first. Without a terminal,
it prints once. CPU and memory need the cluster's metrics server.`,
		Example: `  paddock top -A`,
		Args:    needs(0, 0, "this takes only flags", "-n agent-sandbox"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < 100*time.Millisecond {
				return errors.New("--interval must be at least 100ms")
			}
			kube, c, err := clusterFlags.connectWithKube(cmd)
			if err != nil {
				return err
			}
			if everywhere {
				c.namespace = ""
			}
			top, err := survey(cmd.Context(), kube, c)
			switch {
			case err != nil:
				return err
			case output.json:
				return printJSON(cmd.OutOrStdout(), top)
			case once || !isTerminal(os.Stdout):
				_, err := fmt.Fprint(cmd.OutOrStdout(), top.text(everywhere))
				return err
			}
			live(cmd.Context(), interval, top.text(everywhere), func() string {
				top, err := survey(cmd.Context(), kube, c)
				if err != nil {
					return "Trying again after: " + oneLine(err.Error())
				}
				return top.text(everywhere)
			})
			return nil
		},
	}
	output.register(cmd)
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "show every namespace")
	cmd.Flags().BoolVar(&once, "once", false, "print once, and exit")
	cmd.Flags().DurationVar(&interval, "interval", 2*time.Second, "time between looks")
	return cmd
}

func survey(ctx context.Context, kube kubeclient.Reader, c *cluster) (topJSON, error) {
	top := topJSON{[]poolJSON{}, []usedJSON{}}
	infos, err := c.client.List(ctx, client.ListOptions{Namespace: c.namespace, AllNamespaces: c.namespace == ""})
	if err != nil {
		return top, err
	}
	var pools extensions.SandboxWarmPoolList
	if err := kube.List(ctx, &pools, kubeclient.InNamespace(c.namespace)); err != nil && !apierrors.IsForbidden(err) {
		return top, err
	}
	usages, claims := c.sandboxUsage(ctx, kube), map[string]int{}
	for _, info := range infos {
		claims[info.Namespace+"/"+info.Source]++
		top.Sandboxes = append(top.Sandboxes, usedJSON{info, usages[info.Namespace+"/"+info.Sandbox]})
	}
	for _, pool := range pools.Items {
		top.Pools = append(top.Pools, poolJSON{
			pool.Name, pool.Namespace, pool.Spec.SandboxTemplateRef.Name, ptr.Deref(pool.Spec.Replicas, 1), pool.Status.ReadyReplicas, claims[pool.Namespace+"/"+pool.Name],
		})
	}
	order := []client.State{sandboxstate.Quarantined, sandboxstate.Stuck, sandboxstate.Starting, sandboxstate.Ready, sandboxstate.Asleep, sandboxstate.Suspended, sandboxstate.Ended}
	slices.SortStableFunc(top.Sandboxes, func(a, b usedJSON) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), cmp.Compare(b.Millicores, a.Millicores))
	})
	return top, nil
}

func (t topJSON) text(withNamespaces bool) string {
	pools := newTable(withNamespaces, "POOL", "READY", "CLAIMS", "TEMPLATE")
	for _, pool := range t.Pools {
		pools.add(pool.Namespace, pool.Name, fmt.Sprintf("%d/%d", pool.Ready, pool.Size), strconv.Itoa(pool.Claims), pool.Template)
	}
	sandboxes, counts := newTable(withNamespaces, "SANDBOX", "STATE", "ISOLATION", "CPU", "MEMORY", "AGE"), map[string]int{}
	for _, s := range t.Sandboxes {
		var cpu, memory string
		if counts[string(s.State)]++; s.MemoryBytes > 0 {
			cpu, memory = fmt.Sprintf("%dm", s.Millicores), fmt.Sprintf("%dMi", s.MemoryBytes>>20)
		}
		sandboxes.add(s.Namespace, s.Name, string(s.State), s.Isolation, cpu, memory, display.Age(s.Created))
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "Sandboxes: %d", len(t.Sandboxes))
	for _, name := range sandboxstate.All {
		if counts[name] > 0 {
			fmt.Fprintf(&text, ", %d %s", counts[name], name)
		}
	}
	text.WriteString("\n")
	for _, table := range []*table{pools, sandboxes} {
		text.WriteString("\n")
		_ = table.print(&text) // Writing to a buffer cannot fail.
	}
	return text.String()
}

// live redraws the terminal's alternate screen until ctx ends.
func live(ctx context.Context, interval time.Duration, text string, next func() string) {
	fmt.Print("\x1b[?1049h")
	defer fmt.Print("\x1b[?1049l")
	for ; ; text = next() {
		size, lines := terminalSize(), strings.Split(text, "\n")
		lines = lines[:min(len(lines), int(cmp.Or(size.Rows, 24)))]
		for i, line := range lines {
			lines[i] = display.Shorten(line, int(cmp.Or(size.Columns, 80))) + "\x1b[K"
		}
		fmt.Print("\x1b[H" + strings.Join(lines, "\n") + "\x1b[J")
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
	}
}
