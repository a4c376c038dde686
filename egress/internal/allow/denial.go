package allow

import "fmt"

// Reason is a stable word for why something was allowed or denied.
type Reason string

// The kinds of entry that allow a target.
const (
	ByDomain  Reason = "Domain"
	ByService Reason = "Service"
	ByRange   Reason = "Range"
	// ByInternet is for a public host that no entry of the policy names.
	ByInternet Reason = "PublicInternet"
	// BySecret is for a request that was given a secret.
	BySecret Reason = "Secret"
)

// The reasons for a denial.
const (
	NameNotAllowed       Reason = "NameNotAllowed"
	PortNotAllowed       Reason = "PortNotAllowed"
	AddressNotAllowed    Reason = "AddressNotAllowed"
	PrivateAddress       Reason = "PrivateAddress"
	ClosedAddress        Reason = "ClosedAddress"
	ServerNameNotAllowed Reason = "ServerNameNotAllowed"
	DeniedByClaim        Reason = "DeniedByClaim"
	PathNotAllowed       Reason = "PathNotAllowed"
	HostMismatch         Reason = "HostMismatch"
	SecretNotAllowed     Reason = "SecretNotAllowed"
	SecretUnavailable    Reason = "SecretUnavailable"
	UnreadableAnswer     Reason = "UnreadableAnswer"
	Revoked              Reason = "Revoked"
	UnknownCaller        Reason = "UnknownCaller"
	TooManyConnections   Reason = "TooManyConnections"
	RateLimited          Reason = "RateLimited"
	BadRequest           Reason = "BadRequest"
)

// Denial is a refusal, with a text that names its cause and its fix.
type Denial struct {
	Reason Reason
	Text   string
}

func (d *Denial) Error() string { return d.Text }

// Denyf returns a Denial with a formatted text.
func Denyf(reason Reason, format string, args ...any) *Denial {
	return &Denial{Reason: reason, Text: fmt.Sprintf(format, args...)}
}
