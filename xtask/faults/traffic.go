package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	configMaps = "/api/v1/namespaces/default/configmaps"
	clients    = 4
	watchers   = 3
)

var began = time.Now()

// A round is clients and watchers at work on a few ConfigMaps, as controllers would be, and the record of that.
type round struct {
	number  int
	servers []*server

	mutex sync.Mutex
	history
	// covered is the revision up to which the watches, taken together, have had every change.
	covered int64
}

// record returns what clients saw while strike ran.
func record(number int, servers []*server, strike func(*round)) history {
	r := &round{number: number, servers: servers}
	r.covered = servers[0].insist("GET", r.collection(), "").Metadata.ResourceVersion
	writing, stopWriting := context.WithCancel(context.Background())
	watching, stopWatching := context.WithCancel(context.Background())
	var writers, readers sync.WaitGroup
	for id := range clients + watchers {
		group, work, ctx := &writers, r.work, writing
		if id >= clients {
			group, work, ctx = &readers, r.follow, watching
		}
		group.Add(1)
		go func() { defer group.Done(); work(ctx, id, random(number*100+id+1)) }()
	}
	strike(r)
	stopWriting()
	writers.Wait()

	// The last request is a write that every server must show, and that the watches must reach.
	until("a last write succeeds", func() bool {
		last := request{Verb: "create", Value: fmt.Sprint("last-", time.Since(began))}
		if r.send(servers[0], request{Verb: "get"}, 0).succeeded() {
			last.Verb = "patch"
		}
		last = r.send(servers[0], last, 0)
		r.End = last.Revision
		return last.succeeded()
	})
	for _, s := range servers {
		s.await(func() bool { return r.send(s, request{Verb: "list"}, 0).succeeded() })
	}
	until("the watches have caught up", func() bool { return r.reached() >= r.End })
	stopWatching()
	readers.Wait()
	return r.history
}

func (r *round) reached() int64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.covered
}

func (r *round) collection() string {
	return fmt.Sprintf("%s?labelSelector=round%%3D%d", configMaps, r.number)
}

func keyOf(o object) int { return int(o.Metadata.Name[len(o.Metadata.Name)-1] - '0') }

// send makes a request and records it. An update or a delete names the revision.
func (r *round) send(s *server, q request, revision int64) request {
	name := fmt.Sprintf("r%d-%d", r.number, q.Key)
	method, path, body, version := "GET", configMaps+"/"+name, "", ""
	if q.Expect != "" {
		version = fmt.Sprint(revision)
	}
	// Some values span several pages of the store.
	data := fmt.Sprintf(`"data":{"value":%q,"padding":%q}`, q.Value, strings.Repeat("x", q.Key*q.Key*1000))
	whole := fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":%q,"labels":{"round":"%d"}},%s}`, name, version, r.number, data)
	switch q.Verb {
	case "list":
		path = r.collection()
	case "create":
		method, path, body = "POST", configMaps, whole
	case "update":
		method, body = "PUT", whole
	case "patch":
		method, body = "PATCH", "{"+data+"}"
	case "delete":
		method, body = "DELETE", fmt.Sprintf(`{"preconditions":{"resourceVersion":%q}}`, version)
	}
	q.Call = int64(time.Since(began))
	code, answer := s.call(method, path, body)
	q.Code, q.Return, q.Revision = code, int64(time.Since(began)), answer.Metadata.ResourceVersion
	if q.Verb == "get" {
		q.Value = answer.Data.Value
	}
	for _, item := range answer.Items {
		q.Listed[keyOf(item)] = item.Data.Value
	}
	if q.isWrite() && q.succeeded() {
		s.acknowledged.Add(1)
	} else if code == 507 {
		s.refused.Add(1)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Requests = append(r.Requests, q)
	return q
}

// work reads an object and then changes it, or lists.
func (r *round) work(ctx context.Context, id int, random *rand.Rand) {
	for count := 0; ctx.Err() == nil; count++ {
		time.Sleep(time.Duration(random.IntN(8000*len(r.servers)*len(r.servers))) * time.Microsecond)
		s := r.servers[id%len(r.servers)]
		got := r.send(s, request{Verb: "get", Key: random.IntN(keyCount)}, 0)
		next := request{Verb: "update", Key: got.Key, Expect: got.Value, Value: fmt.Sprint(id, "-", count)}
		switch choice := random.IntN(10); {
		case got.Code == 404:
			next.Verb = "create"
		case !got.succeeded():
			time.Sleep(10 * time.Millisecond)
			continue
		case choice < 2:
			next = request{Verb: "list"}
		case choice < 4:
			next.Verb, next.Expect = "patch", ""
		case choice < 5:
			next.Verb, next.Value = "delete", ""
		}
		r.send(s, next, got.Revision)
	}
}

// follow watches as an informer does, but goes to any server each time, and often from a little earlier.
func (r *round) follow(ctx context.Context, _ int, random *rand.Rand) {
	for from := r.reached(); ctx.Err() == nil; time.Sleep(time.Duration(5+random.IntN(40)) * time.Millisecond) {
		w := r.watch(ctx, r.servers[random.IntN(len(r.servers))], from)
		if count := len(w.Events); w.Expired {
			from = r.reached()
		} else if count > 0 {
			from = w.Events[max(0, count-1-random.IntN(3))].Revision
		}
	}
}

func (r *round) watch(ctx context.Context, s *server, from int64) watch {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	w := watch{From: from}
	// A bookmark comes two seconds before the time-out.
	query := fmt.Sprint("&watch=1&allowWatchBookmarks=true&timeoutSeconds=3&resourceVersion=", from)
	response, err := s.open(ctx, "GET", r.collection()+query, "")
	if err != nil {
		return w
	}
	defer response.Body.Close()
	w.Expired = response.StatusCode == 410
	for lines := json.NewDecoder(response.Body); response.StatusCode == 200; {
		var line struct {
			Type   string
			Object object
		}
		if lines.Decode(&line) != nil || line.Type == "ERROR" {
			w.Expired = line.Object.Code == 410
			break
		}
		e := event{Type: line.Type, Value: line.Object.Data.Value, Revision: line.Object.Metadata.ResourceVersion}
		if e.Type != "BOOKMARK" {
			e.Key = keyOf(line.Object)
		}
		w.Events = append(w.Events, e)
		r.mutex.Lock()
		r.covered = max(r.covered, e.Revision)
		r.mutex.Unlock()
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.Watches = append(r.Watches, w)
	return w
}

// A tally counts what the rounds that passed have held.
type tally map[string]int

// accept ends the run unless the history keeps every guarantee.
func (t tally) accept(h history) {
	if broken := judge(h); len(broken) > 0 {
		check(os.WriteFile(filepath.Join(scratch, "history.json"), must(json.Marshal(h)), 0o600))
		fail("%v", broken)
	}
	for _, r := range h.Requests {
		if r.isWrite() && r.succeeded() {
			t["acknowledged writes"]++
		} else if r.isWrite() && isOpen(r) {
			t["open outcomes"]++
		}
	}
	for _, w := range h.Watches {
		t["watches"]++
		t["events"] += len(w.changes())
		t["bookmarks"] += len(w.Events) - len(w.changes())
		if w.Expired {
			t["expired watches"]++
		}
	}
	log.Print("passed so far: ", map[string]int(t))
}
