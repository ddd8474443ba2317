package main

import "sort"

// keyCount is small, so that clients collide.
const keyCount = 4

// A state has the value of each key; "" if it is absent. No value is written twice.
type state [keyCount]string

// A request is one call with its outcome. Times are nanoseconds.
type request struct {
	Verb         string // get, list, create, update, patch or delete
	Key          int
	Expect       string // the value whose resourceVersion an update or a delete names
	Value        string // what was written or got
	Listed       state
	Revision     int64
	Code         int // 0 for no answer
	Call, Return int64
}

func (r request) isWrite() bool   { return r.Verb != "get" && r.Verb != "list" }
func (r request) succeeded() bool { return r.Code/100 == 2 }

// isUnmet tells that the server found the key in another state than the request needs.
func (r request) isUnmet() bool { return r.Code == 404 || r.Code == 409 }

// An event of a deletion has the value that was deleted.
type event struct {
	Type     string
	Key      int
	Value    string
	Revision int64
}

// An effect names a change without its revision.
type effect struct {
	value   string
	deletes bool
}

func (e event) effect() effect { return effect{e.Value, e.Type == "DELETED"} }

func (r request) effect() effect {
	if r.Verb == "delete" {
		return effect{r.Expect, true}
	}
	return effect{r.Value, false}
}

// A watch is one connection's events.
type watch struct {
	From    int64
	Events  []event
	Expired bool
}

// A history is all that clients saw in one round, which has keys of its own and ends at revision End.
type history struct {
	Requests  []request
	Watches   []watch
	End       int64
	Compacted bool
}

// changes is every event that any watch got, in order. A round lasts until the watches have covered it between them.
func (h history) changes() (all []event) {
	seen := map[event]bool{}
	for _, w := range h.Watches {
		for _, e := range w.Events {
			if e.Type != "BOOKMARK" && !seen[e] {
				seen[e] = true
				all = append(all, e)
			}
		}
	}
	sort.SliceStable(all, func(a, b int) bool { return all[a].Revision < all[b].Revision })
	return all
}

func (h history) revisions() map[effect]int64 {
	revisions := map[effect]int64{}
	for _, e := range h.changes() {
		revisions[e.effect()] = e.Revision
	}
	return revisions
}

// between is the changes with after < revision <= upTo.
func between(changes []event, after, upTo int64) []event {
	past := func(revision int64) int {
		return sort.Search(len(changes), func(at int) bool { return changes[at].Revision > revision })
	}
	return changes[past(after):past(max(after, upTo))]
}
