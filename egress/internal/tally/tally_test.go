package tally

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock-sandbox/paddock/internal/wire/egresswire"
)

// fill gives a new sandbox n distinct hosts, allowed and denied in turn.
func fill(s *Store, name string, n int) Key {
	key := Key{"team", types.UID(name)}
	record := s.Hold(key)
	for i := range n {
		record.Add(egresswire.Decision{Host: fmt.Sprint(i, ".test"), Allowed: i%2 == 0, Reason: fmt.Sprint(i % 3)}, "")
	}
	return key
}

func expect(t *testing.T, s *Store, key Key, wantDistinct, wantOthers int) {
	t.Helper()
	var distinct, others, otherRows int
	for _, entry := range s.Entries(key) {
		if entry.Host == egresswire.OtherHosts {
			others, otherRows = others+entry.Other, otherRows+1
		} else {
			distinct++
		}
	}
	if distinct != wantDistinct || others != wantOthers || otherRows != min(wantOthers, 2) {
		t.Errorf("%s has %d hosts and %d others in %d rows, want %d and %d", key.UID, distinct, others, otherRows, wantDistinct, wantOthers)
	}
}

func TestOneSandboxIsBounded(t *testing.T) {
	var s Store
	expect(t, &s, fill(&s, "box", 1500), 1000, 500)
}

func TestAFullStoreStillGivesEachSandboxItsFirstHosts(t *testing.T) {
	var s Store
	first := fill(&s, "first", maxEntries)
	for i := range sharedEntries / (maxEntries - reservedEntries) {
		fill(&s, fmt.Sprint("greedy", i), maxEntries)
	}
	expect(t, &s, fill(&s, "late", 100), reservedEntries, 100-reservedEntries)
	s.Release(first)
	expect(t, &s, fill(&s, "after a deletion", maxEntries), maxEntries, 0)
}

func TestADroppedRecordTakesNoRoom(t *testing.T) {
	var s Store
	key := fill(&s, "box", 100)
	record := s.Hold(key)
	s.Release(key)
	expect(t, &s, key, 100, 0)
	s.Release(key)
	record.Add(egresswire.Decision{Host: "late.test"}, "")
	if len(s.records) != 0 || s.shared.Load() != 0 {
		t.Errorf("%d records and %d shared entries are left", len(s.records), s.shared.Load())
	}
}

func TestRecordTypesAreCountedApartAndLongHostsAreCut(t *testing.T) {
	var s Store
	record := s.Hold(Key{})
	for _, recordType := range []string{"A", "A", "AAAA", "TXT"} {
		record.Add(egresswire.Decision{Host: strings.Repeat("x", 5000)}, recordType)
	}
	if got := s.Entries(Key{})[0]; got.A != 2 || got.AAAA != 1 || got.Other != 1 || len(got.Host) != maxHost || got.Last.Before(got.First) {
		t.Errorf("got %+v", got)
	}
}
