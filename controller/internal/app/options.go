package app

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock-sandbox/paddock/api"
	"github.com/paddock-sandbox/paddock/controller/internal/activity"
	"github.com/paddock-sandbox/paddock/controller/internal/blueprint"
	"github.com/paddock-sandbox/paddock/controller/internal/podspec"
	"github.com/paddock-sandbox/paddock/controller/internal/policy"
)

// Ways to get the guest into a pod.
const (
	deliveryAuto          = "auto"
	deliveryImageVolume   = "image-volume"
	deliveryInitContainer = "init-container"
)

// Options are the controller's settings.
type Options struct {
	// Namespace is the release's: it holds the router and the lease.
	Namespace        string
	Network          policy.Settings
	Pods             podspec.Settings
	RequireIsolation bool
	GuestDelivery    string
	ClaimMetadata    blueprint.MetadataRules
	MaxClaimLifetime time.Duration
	AbandonedAfter   time.Duration
	WaitingPods      int
	LeaderElection   bool
	LeaseDuration    time.Duration
	HealthListen     string
	MetricsListen    string
	// AskGuest stands in for the call to a guest, in tests whose pods do not run.
	AskGuest activity.Ask
}

// Flags returns flags that fill the options, and sets their defaults.
func (o *Options) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("paddock-controller", pflag.ContinueOnError)
	flags.StringVar(&o.Namespace, "namespace", "agent-sandbox-system", "namespace of the release")
	flags.StringVar(&o.Pods.ClusterDomain, "cluster-domain", "cluster.local", "DNS domain of the cluster")
	o.addIsolationFlags(flags)
	flags.StringVar(&o.Pods.Guest.Image, "guest-image", "", "image of the guest")
	flags.StringSliceVar(&o.Pods.Guest.PullSecrets, "guest-pull-secrets", nil,
		"Secrets, in each sandbox's namespace, to pull the guest with")
	flags.StringVar(&o.GuestDelivery, "guest-delivery", deliveryAuto,
		"how the guest gets into a pod: auto, image-volume or init-container")
	flags.StringSliceVar(&o.ClaimMetadata.LabelDomains, "claim-label-domains", []string{"sandbox.users.io"},
		"domains of the pod labels that a claim may add")
	flags.StringSliceVar(&o.ClaimMetadata.AnnotationDomains, "claim-annotation-domains", nil,
		"domains of the pod annotations that a claim may add; none means any that is not reserved")
	flags.BoolFunc("unique-labels", "give each pod labels that name its sandbox and claim (default true)", func(text string) error {
		unique, err := strconv.ParseBool(text)
		o.Pods.SharedLabels = !unique
		return err
	})
	flags.DurationVar(&o.MaxClaimLifetime, "max-claim-lifetime", 0, "age at which every claim expires; 0 means never")
	flags.DurationVar(&o.AbandonedAfter, "abandoned-after", 7*24*time.Hour,
		"how long a claim outlasts its lease and its last request; 0 means for ever")
	flags.BoolVar(&o.Pods.FileSleep, "file-sleep", false, "have the node agents save the files of sandboxes that stop")
	flags.DurationVar(&o.Pods.DrainTime, "drain-time", 5*time.Minute, "how long a pod that is being deleted waits to be saved")
	flags.BoolVar(&o.Pods.MemorySleep, "memory-sleep", false,
		"keep the memory of gVisor sandboxes that stop, on nodes labelled "+api.LabelMemorySleep+"=true")
	flags.IntVar(&o.WaitingPods, "waiting-pods", 0,
		"empty pods to keep for wakes and forks, for each template and node that has saved sandboxes")
	flags.BoolVar(&o.LeaderElection, "leader-elect", true, "work only while holding the lease; turn off only with one replica")
	flags.DurationVar(&o.LeaseDuration, "lease-duration", 15*time.Second, "how long a standby waits for a silent leader")
	flags.StringVar(&o.HealthListen, "health-listen", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&o.MetricsListen, "metrics-listen", ":8082", "address of /metrics; 0 turns it off")
	return flags
}

func (o *Options) validate() error {
	switch {
	case o.Pods.Guest.Image == "":
		return errors.New("--guest-image is not set: name the guest's image")
	case o.GuestDelivery != deliveryAuto && o.GuestDelivery != deliveryImageVolume && o.GuestDelivery != deliveryInitContainer:
		return fmt.Errorf("--guest-delivery is %q: use auto, image-volume or init-container", o.GuestDelivery)
	case o.MaxClaimLifetime < 0:
		return errors.New("--max-claim-lifetime is negative: use a duration such as 24h, or 0 for none")
	case o.AbandonedAfter < 0:
		return errors.New("--abandoned-after is negative: use a duration such as 168h, or 0 to keep such claims")
	case o.Pods.DrainTime < time.Second:
		return errors.New("--drain-time is under a second: allow the time that saving a node's sandboxes takes, such as 5m")
	case o.Pods.MemorySleep && !o.Pods.FileSleep:
		return errors.New("--memory-sleep needs --file-sleep, since the files are saved beside the memory")
	case o.WaitingPods < 0:
		return errors.New("--waiting-pods is negative: use 2, or 0 for none")
	case o.LeaseDuration < time.Second:
		return errors.New("--lease-duration is under a second: use 15s unless you have measured otherwise")
	}
	return o.validateIsolation()
}
