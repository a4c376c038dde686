package console

import (
	"crypto/rand"

	"k8s.io/utils/lru"
)

// keptNotices is far more than a user has tabs.
const keptNotices = 256

// notice says how an action ended, on the page that follows it.
type notice struct {
	Text string
	// Link, if set, is shown after the text.
	Link string
	Err  error
}

// notices keeps the text on the server, so that an address can only refer to a message and never supply one.
type notices struct{ byID *lru.Cache }

func newNotices() notices { return notices{lru.New(keptNotices)} }

func (n notices) add(message notice) (id string) {
	id = rand.Text()
	n.set(id, message)
	return id
}

func (n notices) set(id string, message notice) { n.byID.Add(id, &message) }

func (n notices) get(id string) *notice {
	found, _ := n.byID.Get(id)
	message, _ := found.(*notice)
	return message
}
