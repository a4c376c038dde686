package console_test

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/paddock-sandbox/paddock/internal/testing/fakerouter"
)

func TestCreatingTakesWhatUsersType(t *testing.T) {
	u := newUser(t)
	pool := u.stand.Namespace + "/warm"
	for want, form := range map[string]url.Values{
		"name the pool with its namespace": {"pool": {"warm"}},
		"write the labels as":              {"pool": {pool}, "labels": {"job"}},
		"write the lifetime as":            {"pool": {pool}, "ttl": {"soon"}},
		"lower-case":                       {"pool": {pool}, "name": {"My Box"}},
	} {
		u.expect(u.post("new", form), want)
	}
	u.post("new", url.Values{"pool": {pool}, "name": {" box "}, "labels": {"job = eval, team=red"}})
	u.await("sandboxes", "1 in use", "job=eval", "team=red")
	u.expect(u.post("new", url.Values{"pool": {u.stand.Namespace + "/" + fakerouter.PoolStuck}}), fakerouter.StuckMessage)
}

func TestDeletingAsksFirstAndSparesASuccessor(t *testing.T) {
	u := newUser(t)
	first, page := u.claim("box", nil)
	remove := page + "/delete?uid=" + first.UID()
	if u.expect(u.post(remove, nil), "Delete box?"); len(u.stand.Claims(t)) != 1 {
		t.Fatal("it was deleted unasked")
	}
	if u.expect(u.post(remove+"&confirmed=yes", nil), "box has been deleted"); len(u.stand.Claims(t)) != 0 {
		t.Fatal("it was not deleted")
	}
	u.claim("box", nil)
	if u.expect(u.post(remove+"&confirmed=yes", nil), "now another sandbox"); len(u.stand.Claims(t)) != 1 {
		t.Error("an old page deleted a later sandbox")
	}
}

func TestOnlyOneHostNameCanBeAllowed(t *testing.T) {
	u := newUser(t)
	_, page := u.claim("box", nil)
	for _, host := range []string{"*", "*.example.test", "0.0.0.0/0", "192.0.2.1", "(others)", ""} {
		u.expect(u.post(page+"/allow?confirmed=yes&port=443&host="+url.QueryEscape(host), nil), "one host name at a time")
	}
}

func TestAnUploadReplacesNothingUnasked(t *testing.T) {
	u := newUser(t)
	sandbox, page := u.claim("box", nil)
	for _, step := range []struct {
		content, notice, after string
		replace                bool
	}{{"one", "Uploaded a.txt", "one", false}, {"two", "has the name already", "one", false}, {"", "Uploaded a.txt", "", true}} {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		if step.replace {
			must(0, form.WriteField("replace", "on"))
		}
		must(must(form.CreateFormFile("file", "a.txt")).Write([]byte(step.content)))
		must(0, form.Close())
		_, answer := read(http.Post(u.console.Link()+page+"/upload?path=new+folder", form.FormDataContentType(), &body))
		u.expect(answer, step.notice)
		var stored strings.Builder
		if must(0, sandbox.Download(t.Context(), "new folder/a.txt", &stored)); stored.String() != step.after {
			t.Errorf("after sending %q, the file holds %q", step.content, &stored)
		}
	}
}
