package main

import (
	"slices"
	"testing"
)

// sound has a write that timed out and was applied, and one that timed out and was not.
func sound() history {
	events := []event{{"ADDED", 0, "a", 2}, {"MODIFIED", 0, "b", 3}, {"DELETED", 0, "b", 4}, {"BOOKMARK", 0, "", 4}}
	return history{End: 5, Watches: []watch{{From: 1, Events: events}, {From: 1, Events: slices.Clone(events)}}, Requests: []request{
		{Verb: "create", Value: "a", Revision: 2, Code: 201, Call: 0, Return: 1},
		{Verb: "update", Expect: "a", Value: "b", Code: 504, Call: 2, Return: 3},
		{Verb: "patch", Value: "c", Call: 2, Return: 3},
		{Verb: "list", Listed: state{"b"}, Revision: 3, Code: 200, Call: 4, Return: 5},
		{Verb: "delete", Expect: "b", Code: 200, Call: 6, Return: 7},
		{Verb: "get", Code: 404, Call: 8, Return: 9},
	}}
}

func TestASoundHistoryPasses(t *testing.T) {
	if broken := judge(sound()); len(broken) > 0 {
		t.Fatal(broken)
	}
}

func TestEachGuaranteeCatchesItsBug(t *testing.T) {
	deliver := func(order ...int) func(*history) {
		return func(h *history) {
			h.Watches[1].Events = nil
			for _, at := range order {
				h.Watches[1].Events = append(h.Watches[1].Events, h.Watches[0].Events[at])
			}
		}
	}
	bugs := map[string]func(*history){
		"durable":                func(h *history) { h.Requests[2].Code = 200 },
		"refusals write nothing": func(h *history) { h.Requests[1].Code = 507 },
		"linearizable":           func(h *history) { r := &h.Requests[5]; r.Code, r.Value, r.Revision = 200, "b", 3 },
		"lists are snapshots":    func(h *history) { h.Requests[3].Revision = 4 },
		"ordered":                deliver(0, 2, 1),
		"no duplicates":          deliver(0, 1, 1, 2),
		"no gaps":                deliver(0, 2),
		"resumable":              deliver(1, 2),
		"bookmarks never early":  deliver(0, 1, 3, 2),
	}
	for name := range guarantees {
		h := sound()
		bugs[name](&h)
		if judge(h)[name] == nil {
			t.Errorf("%s missed its bug", name)
		}
	}
}
