package conformance

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"path"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock-sandbox/paddock/conformance/internal/cluster"
	"github.com/paddock-sandbox/paddock/conformance/internal/suite"
	"github.com/paddock-sandbox/paddock/internal/clients/routerconn"
	"github.com/paddock-sandbox/paddock/internal/kube/nodepick"
	"github.com/paddock-sandbox/paddock/internal/runtime/flagrange"
)

// command is a parsed and validated command line.
type command struct {
	args     []string
	profiles []suite.Profile
	cluster  cluster.Options
	suite    suite.Options
	reports  string
	list     bool
}

func parse(args []string, help io.Writer) (*command, error) {
	cmd := &command{args: append([]string{}, args...)}
	var names, pattern, registry string
	var images []string
	flags := flag.NewFlagSet("conformance", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&names, "profile", "", "comma-separated profiles (default: all but the opt-in ones)")
	flags.StringVar(&pattern, "run", "", "run only cases whose PROFILE/NAME matches this regular expression")
	flags.BoolVar(&cmd.list, "list", false, "list the chosen cases and exit")
	flags.StringVar(&cmd.reports, "reports", "reports", "folder for the reports")
	flags.StringVar(&cmd.cluster.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: as kubectl)")
	flags.StringVar(&cmd.cluster.Context, "context", "", "kubeconfig context (default: the current one)")
	flags.StringVar(&cmd.cluster.SystemNamespace, "system-namespace", routerconn.DefaultNamespace, "namespace of the controller and the router")
	flags.StringVar(&cmd.cluster.RouterURL, "router-url", "", "the router's address (default: a port-forward, or its Service from a pod)")
	flags.Func("runtime-class", "test only this RuntimeClass; repeat for more (default: all that sandboxes may use)", appendTo(&cmd.cluster.RuntimeClasses))
	flags.StringVar(&registry, "registry", "", "registry that holds python:lab, busybox:1.36 and pause:3.10")
	flags.Func("image", "NAME=REFERENCE, where NAME is python, busybox or pause; repeat for more", appendTo(&images))
	flags.IntVar(&cmd.suite.Parallel, "parallel", 6, "cases at once")
	flags.DurationVar(&cmd.suite.Patience, "wait", 5*time.Minute, "how long a case waits for any one thing")
	flags.StringVar(&cmd.cluster.CNI, "cni", "", "the network plugin's name for the reports, if the suite cannot find it")
	flags.BoolVar(&cmd.cluster.MayCordon, "cordon", false, "let cases cordon one node at a time, and uncordon it again")
	flags.IntVar(&cmd.cluster.MaxNodes, "max-nodes", nodepick.DefaultLimit, "most nodes on which a case is repeated; beyond that it takes a sample")
	outside := &cmd.suite.Outside
	flags.StringVar(&outside.Host, "outside-host", "", "a host of yours outside the cluster, at a public address, that answers HTTP")
	flags.StringVar(&outside.Sibling, "outside-sibling", "", "a second name of --outside-host")
	flags.StringVar(&outside.Nested, "outside-nested", "", "a name such as b.a.example.com, where a.example.com answers too")
	flags.StringVar(&outside.Private, "outside-private", "", "a name outside the cluster, at a private address")
	flags.StringVar(&outside.Echo, "outside-echo", "", "a host of yours, such as an httpbin, that repeats a request's headers over HTTPS")
	flags.IntVar(&outside.Port, "outside-port", 80, "the HTTP port of the outside hosts")
	flags.IntVar(&cmd.suite.Starts, "starts", 3, "new sandboxes that try to connect with their first instruction")
	flags.IntVar(&cmd.suite.LatencyClaims, "latency-claims", 20, "warm claims that the latency profile times")
	flags.DurationVar(&cmd.suite.LatencyLimit, "latency-limit", time.Second, "what the 99th percentile of a warm claim must stay under")
	flags.IntVar(&cmd.suite.ScaleSize, "scale-size", 100, "sandboxes that the scale profile claims at once")

	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(help)
		flags.Usage()
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w; --help lists the flags", err)
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q; choose cases with --profile and --run", flags.Arg(0))
	}
	filter, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	if cmd.profiles, err = suite.Select(profiles, strings.FieldsFunc(names, isSeparator), filter); err != nil {
		return nil, err
	}
	if cmd.suite.Images, err = chooseImages(registry, images); err != nil {
		return nil, err
	}
	return cmd, errors.Join(checkLimits(cmd.suite), flagrange.Check("--max-nodes", cmd.cluster.MaxNodes, 1, 5000))
}

func isSeparator(r rune) bool { return r == ',' || r == ' ' }

func appendTo(values *[]string) func(string) error {
	return func(value string) error {
		*values = append(*values, value)
		return nil
	}
}

func checkLimits(o suite.Options) error {
	return errors.Join(
		flagrange.Check("--parallel", o.Parallel, 1, 64),
		flagrange.Check("--wait", o.Patience, time.Second, time.Hour),
		flagrange.Check("--latency-claims", o.LatencyClaims, 1, 10000),
		flagrange.Check("--latency-limit", o.LatencyLimit, time.Millisecond, time.Hour),
		flagrange.Check("--scale-size", o.ScaleSize, 1, 10000),
		flagrange.Check("--starts", o.Starts, 1, 200),
		flagrange.Check("--outside-port", o.Outside.Port, 1, 65535),
		hostName("--outside-host", o.Outside.Host, 2),
		hostName("--outside-sibling", o.Outside.Sibling, 2),
		hostName("--outside-nested", o.Outside.Nested, 4),
		hostName("--outside-echo", o.Outside.Echo, 2),
		hostName("--outside-private", o.Outside.Private, 2),
	)
}

func hostName(name, value string, labels int) error {
	if value == "" || len(validation.IsDNS1123Subdomain(value)) == 0 && net.ParseIP(value) == nil && strings.Count(value, ".")+1 >= labels {
		return nil
	}
	return fmt.Errorf("%s is %q; give a lower-case host name of %d labels or more, with no scheme or port", name, value, labels)
}

func chooseImages(registry string, overrides []string) (suite.Images, error) {
	images := suite.Images{Python: "paddock.local/python:lab", Busybox: "busybox:1.36", Pause: "registry.k8s.io/pause:3.10"}
	byName := map[string]*string{"python": &images.Python, "busybox": &images.Busybox, "pause": &images.Pause}
	if strings.Contains(registry, "://") {
		return images, fmt.Errorf("--registry %q is a URL; write it like registry.example.com/mirror", registry)
	}
	if registry != "" {
		for _, image := range byName {
			*image = path.Join(registry, path.Base(*image))
		}
	}
	for _, override := range overrides {
		name, reference, _ := strings.Cut(override, "=")
		if byName[name] == nil || reference == "" {
			return images, fmt.Errorf("--image %q must be python=REFERENCE, busybox=REFERENCE or pause=REFERENCE", override)
		}
		*byName[name] = reference
	}
	return images, nil
}

func list(w io.Writer, chosen []suite.Profile) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, profile := range chosen {
		for _, c := range profile.Cases {
			fmt.Fprintf(table, "%s/%s\t%s\t%v\n", profile.Name, c.Name, c.Behaviour, c.Needs)
		}
	}
	_ = table.Flush()
}
