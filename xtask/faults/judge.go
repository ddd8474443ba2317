package main

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

var guarantees = map[string]func(history) error{
	"durable":                durable,
	"refusals write nothing": refusalsWriteNothing,
	"linearizable":           linearizable,
	"lists are snapshots":    listsAreSnapshots,
	"ordered":                eachWatch(ordered),
	"no duplicates":          eachWatch(noDuplicates),
	"no gaps":                eachWatch(noGaps),
	"resumable":              eachWatch(resumable),
	"bookmarks never early":  eachWatch(bookmarksNeverEarly),
}

// judge returns the guarantees that a history breaks.
func judge(h history) map[string]error {
	broken := map[string]error{}
	for name, holds := range guarantees {
		if err := holds(h); err != nil {
			broken[name] = err
		}
	}
	return broken
}

// durable: what was acknowledged or read is a change at that revision, and no revision is given out again.
func durable(h history) error {
	changes, revisions := h.changes(), h.revisions()
	for at := 1; at < len(changes); at++ {
		if changes[at].Revision == changes[at-1].Revision {
			return fmt.Errorf("%+v and %+v share a revision", changes[at-1], changes[at])
		}
	}
	for _, r := range h.Requests {
		revision, happened := revisions[r.effect()]
		if r.succeeded() && r.Verb != "list" && (!happened || r.Verb != "delete" && revision != r.Revision) {
			return fmt.Errorf("%+v is not among the changes", r)
		}
	}
	return nil
}

// refusalsWriteNothing: every change comes from a write that succeeded, or whose outcome was left open.
func refusalsWriteNothing(h history) error {
	possible := map[effect]bool{}
	for _, r := range h.Requests {
		if r.isWrite() && (r.succeeded() || isOpen(r)) {
			possible[r.effect()] = true
		}
	}
	for _, e := range h.changes() {
		if e.Revision <= h.End && !possible[e.effect()] {
			return fmt.Errorf("%+v was refused, or never asked for", e)
		}
	}
	return nil
}

func isOpen(r request) bool { return r.Code == 0 || r.Code == 500 || r.Code == 504 }

func listsAreSnapshots(h history) error {
	changes := h.changes()
	for _, r := range h.Requests {
		if r.Verb != "list" || !r.succeeded() {
			continue
		}
		var then state
		for _, e := range between(changes, 0, r.Revision) {
			if then[e.Key] = e.Value; e.Type == "DELETED" {
				then[e.Key] = ""
			}
		}
		if then != r.Listed {
			return fmt.Errorf("%+v, but at that revision there was %q", r, then)
		}
	}
	return nil
}

type store struct {
	values   state
	revision int64
}

func step(before, input, _ any) (bool, any) {
	s, r := before.(store), input.(request)
	current := s.values[r.Key]
	isMet := current == r.Expect
	switch r.Verb {
	case "get":
		return current == r.Value, s
	case "list":
		return s.values == r.Listed && r.Revision >= s.revision, s
	case "patch":
		isMet = current != ""
	}
	if r.isUnmet() {
		return !isMet, s
	}
	isLater := r.Revision > s.revision
	s.values[r.Key], s.revision = r.Value, r.Revision
	return isMet && isLater, s
}

// linearizable takes a write with an open outcome as applied, at any time after its call, if a watch saw its effect.
func linearizable(h history) error {
	revisions, explained := h.revisions(), map[effect]bool{}
	for _, r := range h.Requests {
		explained[r.effect()] = explained[r.effect()] || r.isWrite() && r.succeeded()
	}
	var operations []porcupine.Operation
	// Of several deletes that may have had one effect, the first leaves the most room.
	for _, r := range slices.SortedFunc(slices.Values(h.Requests), func(a, b request) int { return int(a.Call - b.Call) }) {
		revision, happened := revisions[r.effect()]
		switch {
		case r.isWrite() && isOpen(r) && happened && revision <= h.End && !explained[r.effect()]:
			r.Revision, r.Return, explained[r.effect()] = revision, math.MaxInt64, true
		case r.succeeded() && r.Verb == "delete":
			r.Revision = revision
		case !r.succeeded() && !r.isUnmet():
			continue
		}
		operations = append(operations, porcupine.Operation{Input: r, Call: r.Call, Return: r.Return})
	}
	model := porcupine.Model{Init: func() any { return store{} }, Step: step}
	if verdict := porcupine.CheckOperationsTimeout(model, operations, time.Minute); verdict != porcupine.Ok {
		return fmt.Errorf("porcupine's verdict on %d requests is %s", len(operations), verdict)
	}
	return nil
}

func eachWatch(holds func(watch, []event, history) error) func(history) error {
	return func(h history) error {
		changes := h.changes()
		for _, w := range h.Watches {
			if err := holds(w, changes, h); err != nil {
				return fmt.Errorf("the watch from %d: %w", w.From, err)
			}
		}
		return nil
	}
}

func (w watch) changes() []event {
	return slices.DeleteFunc(slices.Clone(w.Events), func(e event) bool { return e.Type == "BOOKMARK" })
}

func ordered(w watch, _ []event, _ history) error {
	for at := 1; at < len(w.Events); at++ {
		if w.Events[at].Revision < w.Events[at-1].Revision {
			return fmt.Errorf("%+v came after %+v", w.Events[at], w.Events[at-1])
		}
	}
	return nil
}

func noDuplicates(w watch, _ []event, _ history) error {
	seen := map[effect]bool{}
	for _, e := range w.changes() {
		if seen[e.effect()] {
			return fmt.Errorf("%+v came twice", e)
		}
		seen[e.effect()] = true
	}
	return nil
}

func missing(got, due []event) error {
	for _, e := range due {
		if !slices.Contains(got, e) {
			return fmt.Errorf("%+v is missing", e)
		}
	}
	return nil
}

func noGaps(w watch, changes []event, _ history) error {
	if got := w.changes(); len(got) > 0 {
		return missing(got, between(changes, got[0].Revision, got[len(got)-1].Revision))
	}
	return nil
}

// resumable: a watch starts with the very next change, on any server and after any crash, unless that is compacted.
func resumable(w watch, changes []event, h history) error {
	if w.Expired && !h.Compacted {
		return fmt.Errorf("it expired, though nothing was compacted")
	}
	if got := w.changes(); len(got) > 0 && len(between(changes, w.From, got[0].Revision)) != 1 {
		return fmt.Errorf("%+v is not the next change", got[0])
	}
	return nil
}

func bookmarksNeverEarly(w watch, changes []event, _ history) error {
	for at, e := range w.Events {
		if e.Type != "BOOKMARK" {
			continue
		}
		if err := missing(w.Events[:at], between(changes, w.From, e.Revision)); err != nil {
			return fmt.Errorf("at the bookmark %d, %w", e.Revision, err)
		}
	}
	return nil
}
