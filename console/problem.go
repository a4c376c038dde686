package console

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/paddock-sandbox/paddock/client"
)

// notFoundError is for a page that names something which is not there.
type notFoundError struct{ error }

// inputError is for a value that the user has to correct.
type inputError struct{ error }

// errLoading means that a watch has not had its first answer.
var errLoading = errors.New("the cluster has not sent the list yet")

// errSilent means that a watch could not be opened, for a reason that client-go does not give.
var errSilent = errors.New("the API server does not answer")

// problem is an error as a page shows it.
type problem struct {
	Title, Detail, Fix string
	// FromSandbox means that Detail has the sandbox's own words, which must not pass for the console's advice.
	FromSandbox bool
	status      int
}

func explain(err error) problem {
	p := problem{Title: "That did not work", Detail: err.Error(), status: http.StatusBadGateway}
	refusal, refused := errors.AsType[*client.RequestError](err)
	p.FromSandbox = refused && refusal.Reason == ""
	// The SDK takes the address off the router's errors, so one that has an address is the API server's.
	failed, fromAPIServer := errors.AsType[*url.Error](err)
	if fromAPIServer { // That long address would bury the cause.
		p.Detail = strings.Replace(p.Detail, failed.Error(), failed.Err.Error(), 1)
	}
	switch {
	case errors.As(err, new(inputError)):
		p.Title, p.status = "Check what you typed", http.StatusBadRequest
	case errors.As(err, new(notFoundError)) || errors.Is(err, client.ErrGone) || errors.Is(err, fs.ErrNotExist):
		p.Title, p.status = "Not found", http.StatusNotFound
	case apierrors.IsForbidden(err) || errors.Is(err, fs.ErrPermission):
		p.Title, p.status = "Missing permission", http.StatusForbidden
		if apierrors.IsForbidden(err) {
			p.Fix = "The console acts with your kubeconfig. Ask the cluster's operator for this right."
		}
	case apierrors.IsUnauthorized(err):
		p.Title, p.Fix = "The cluster refuses your credentials", "Log in to the cluster again, and restart `paddock ui`."
	case meta.IsNoMatchError(err):
		p.Title, p.Fix = "Paddock is not installed in this cluster", "Install the chart, or choose another cluster with `--context`."
	case errors.Is(err, errLoading):
		p.Title, p.Fix = "Still loading", "This page fills in by itself."
	case errors.As(err, new(*client.ClaimError)) || errors.As(err, new(*client.ForkError)):
		p.Title = "The sandbox did not start"
	case fromAPIServer || errors.Is(err, errSilent):
		p.Title, p.Fix = "Lost the connection to the cluster", "The console keeps trying. Check that `kubectl version` reaches it."
	case errors.As(err, new(net.Error)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		p.Title = "No answer from the sandbox or the router"
	}
	return p
}
