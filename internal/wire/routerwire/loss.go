package routerwire

import (
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock-sandbox/paddock/api"
)

const (
	// HeaderLost is on the responses of a sandbox that has had a Loss, and holds the latest one.
	// The router removes it from what a sandbox sends.
	HeaderLost = "X-Paddock-Lost"
	// NoLoss is the value of HeaderKnownLoss from a caller who knows of none.
	NoLoss = "none"

	// maxLossMessage keeps HeaderLost, once it is encoded, under the 4 KiB that proxies allow a response's head.
	maxLossMessage = 800
)

// Loss describes processes or files that a sandbox lost although its owner did not ask for that. The zero value means
// that there has been no loss.
type Loss struct {
	// Files is true if files were lost as well as processes.
	Files   bool
	Message string
	// Time identifies the loss: each has a later one than the loss before it.
	Time time.Time
}

// LossOf reads the Lost condition of a Sandbox or a claim.
func LossOf(conditions []metav1.Condition) Loss {
	lost := meta.FindStatusCondition(conditions, api.ConditionLost)
	if lost == nil {
		return Loss{}
	}
	return Loss{Files: lost.Reason == api.ReasonFilesLost, Message: lost.Message, Time: lost.LastTransitionTime.UTC()}
}

// Reason returns the reason that the Lost condition has.
func (l Loss) Reason() string {
	if l.Files {
		return api.ReasonFilesLost
	}
	return api.ReasonMemoryLost
}

// Encode returns the value of HeaderLost, which has the form of a URL's query. A long message is cut.
func (l Loss) Encode() string {
	message := l.Message
	if len(message) > maxLossMessage {
		message = strings.ToValidUTF8(message[:maxLossMessage], "")
	}
	return url.Values{"time": {l.Time.Format(time.RFC3339)}, "reason": {l.Reason()}, "message": {message}}.Encode()
}

// DecodeLoss reads the value of HeaderLost. Anything else gives the zero Loss.
func DecodeLoss(header string) Loss {
	if header == "" {
		return Loss{}
	}
	fields, _ := url.ParseQuery(header)
	at, err := time.Parse(time.RFC3339, fields.Get("time"))
	if err != nil {
		return Loss{}
	}
	return Loss{Files: fields.Get("reason") == api.ReasonFilesLost, Message: fields.Get("message"), Time: at}
}
