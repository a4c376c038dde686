package router

import (
	"errors"
	"net/http"

	"github.com/paddock-sandbox/paddock/internal/wire/guestwire"
	"github.com/paddock-sandbox/paddock/internal/wire/routerwire"
	"github.com/paddock-sandbox/paddock/router/internal/audit"
	"github.com/paddock-sandbox/paddock/router/internal/e2b"
	"github.com/paddock-sandbox/paddock/router/internal/preview"
	"github.com/paddock-sandbox/paddock/router/internal/route"
)

// e2bSubdomain is where E2B's SDKs look for their API, given only E2B_DOMAIN.
const e2bSubdomain = "api"

// previewResponder chooses among what is served under the previews' domain. That domain may be open to the world while
// the router's own name is not, so nothing here takes a Kubernetes token or trusts a caller's address.
func (h *handler) previewResponder(r *http.Request, subdomain string) responder {
	site, isSite := h.domain.Site(subdomain)
	switch {
	case subdomain == e2bSubdomain:
		return responder{h.api.Serve, resultServed, refuseAsE2B}
	case !isSite:
		return responder{func(http.ResponseWriter, *http.Request, *audit.Entry) error {
			return routerwire.Errorf(routerwire.CodeBadRequest, "a preview's host name is <port>-<id>.%s", h.domain)
		}, resultRefused, refuse}
	case site.Port == guestwire.Envd.KnownPort() || site.Port == guestwire.Interpreter.KnownPort():
		return responder{func(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
			return h.relayToAddress(w, r, entry, e2b.Address{ID: site.ID, Port: site.Port})
		}, resultForwarded, refuseAsE2B}
	}
	serve, success := h.relayToPreview, resultForwarded
	if _, landing := preview.Landing(r); landing {
		serve, success = h.land, resultLinkOpened
	} else if preview.IsReserved(r) {
		serve, success = h.openLink, resultLinkOpened
	}
	return responder{
		serve: func(w http.ResponseWriter, r *http.Request, entry *audit.Entry) error {
			return serve(w, r, entry, site)
		},
		success: success,
		refuse:  func(w http.ResponseWriter, err error) (string, int) { return refuseVisitor(w, r, site, err) },
	}
}

// openLink swaps a link's token for a cookie.
func (h *handler) openLink(w http.ResponseWriter, r *http.Request, entry *audit.Entry, site preview.Site) error {
	token, err := preview.LinkToken(r)
	if err != nil {
		return err
	}
	v, err := h.visitorByToken(r, site, token)
	if err != nil {
		return err
	}
	v.note(entry, site)
	entry.Status = http.StatusSeeOther
	preview.Welcome(w, token, v.tokenID, v.expires)
	return nil
}

// land is the second half of opening a link.
func (h *handler) land(w http.ResponseWriter, r *http.Request, entry *audit.Entry, site preview.Site) error {
	token := preview.CookieToken(r)
	if token == "" {
		return routerwire.Errorf(routerwire.CodeForbidden,
			"the browser has not kept the preview's cookie; allow cookies here, or open the link in a tab of its own")
	}
	v, err := h.visitorByToken(r, site, token)
	if err != nil {
		return err
	}
	if id, _ := preview.Landing(r); id != v.tokenID {
		return routerwire.Errorf(routerwire.CodeForbidden, "this is not the link that was opened last; open the link again")
	}
	v.note(entry, site)
	entry.Status = http.StatusOK
	preview.Land(w)
	return nil
}

func (h *handler) relayToPreview(w http.ResponseWriter, r *http.Request, entry *audit.Entry, site preview.Site) error {
	v, err := h.admitVisitor(r, site)
	if err != nil {
		return err
	}
	v.note(entry, site)
	public := v.via == preview.ViaPublic
	if public {
		// Strangers get a share of their own, so that they cannot shut out a sandbox's owner.
		if err := h.publicSlots.Take(v.query.Namespace, site.ID); err != nil {
			return err
		}
		defer h.publicSlots.Release(v.query.Namespace, site.ID)
	}
	ctx, stop := h.whileAdmitted(r, site)
	defer stop()
	r = r.Clone(ctx)
	r.Header.Del(e2b.HeaderTrafficToken)
	if err = h.deliverToPreview(w, r, entry, site, v); public && err != nil {
		return forStrangers(err)
	}
	return err
}

func (h *handler) deliverToPreview(w http.ResponseWriter, r *http.Request, entry *audit.Entry, site preview.Site, v visitor) error {
	to, err := route.Route{Namespace: v.query.Namespace, Name: v.query.Name, Port: site.Port, NeverGuest: true}, error(nil)
	// A key's sandbox may have to be resumed. It is also the only kind whose name a visitor's credential may lack.
	if _, _, byKey := h.api.Knows(site.ID); byKey || to.Name == "" {
		to, err = h.api.RouteToPreview(r.Context(), v.query.Namespace, site)
	}
	if err == nil {
		to, err = h.parser.Complete(r, to)
	}
	if err != nil {
		return err
	}
	entry.Sandbox, v.query.Name = to.Name, to.Name
	return h.deliver(w, r, entry, to, v.query, &preview.Exchange{Site: site, Private: v.via != preview.ViaPublic})
}

// forStrangers keeps an error's code and drops its words, which name the namespace and the sandbox.
func forStrangers(err error) error {
	code := asRouterError(err).Code
	if code == routerwire.CodeUnreachable {
		return routerwire.Errorf(code, "nothing listens on this port of the sandbox")
	}
	return routerwire.Errorf(code, "this preview is not available (%s)", code)
}

// refuseVisitor answers a person with a page, and a program as the router always does.
func refuseVisitor(w http.ResponseWriter, r *http.Request, site preview.Site, err error) (result string, status int) {
	w.Header().Set("Cache-Control", "no-store")
	if !preview.WantsPage(r) {
		return refuse(w, err)
	}
	answer := asRouterError(err)
	page := preview.Page{Status: answer.Code.Status(), Text: answer.Detail}
	if errors.Is(err, preview.ErrForeignInitiator) {
		page.Next = site.Origin() + r.URL.RequestURI()
	}
	w.Header().Set(routerwire.HeaderError, string(answer.Code))
	page.Write(w)
	return string(answer.Code), page.Status
}
