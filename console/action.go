package console

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
)

// action is what a button does.
type action func(context.Context, *http.Request) (outcome, error)

// outcome is either a question, or a notice and the page to show it on.
type outcome struct {
	question *question
	notice
	// noticeID takes the place of notice for work that goes on in the background.
	noticeID string
	// next is relative to the console's base. The default is the page that had the button.
	next string
}

// question asks before an action destroys work or opens something. The answer repeats the request, with confirmed set.
type question struct {
	Title, Text, Button string
	// Code, if set, is text that the sandbox supplied.
	Code string
	// Harmless is set if the action destroys nothing.
	Harmless bool
	// Action and Back are filled in by serveAction.
	Action, Back string
	// Answer is the value of confirmed. The default is "yes".
	Answer string
}

func ask(q question) (outcome, error) { return outcome{question: &q}, nil }

func done(text string) (outcome, error) { return outcome{notice: notice{Text: text}}, nil }

func confirmed(r *http.Request) bool { return r.URL.Query().Get("confirmed") != "" }

func (c *Console) serveAction(act action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		back := c.pageBefore(r)
		result, err := act(c.lifetime, r)
		if err != nil {
			result = outcome{notice: notice{Err: err}}
		}
		if q := result.question; q != nil {
			query := r.URL.Query()
			query.Set("confirmed", cmp.Or(q.Answer, "yes"))
			query.Set("back", back.String())
			q.Action, q.Back = strings.TrimPrefix(r.URL.EscapedPath(), "/")+"?"+query.Encode(), back.String()
			c.render(w, r, http.StatusOK, page{Template: "question", Title: q.Title, Data: q})
			return
		}
		next := back
		if result.next != "" {
			next = &url.URL{Path: c.guard.base + result.next}
		}
		if result.Text != "" || result.Err != nil {
			result.noticeID = c.notices.add(result.notice)
		}
		if query := next.Query(); result.noticeID != "" {
			query.Set("notice", result.noticeID)
			next.RawQuery = query.Encode()
		}
		http.Redirect(w, r, next.String(), http.StatusSeeOther)
	}
}

// pageBefore returns the console's page that had the button, without its notice.
func (c *Console) pageBefore(r *http.Request) *url.URL {
	from, err := url.Parse(cmp.Or(r.URL.Query().Get("back"), r.Referer()))
	if err != nil || !strings.HasPrefix(from.Path, c.guard.base) {
		return &url.URL{Path: c.guard.base}
	}
	query := from.Query()
	query.Del("notice")
	return &url.URL{Path: from.Path, RawQuery: query.Encode()}
}
