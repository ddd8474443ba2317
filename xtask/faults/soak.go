package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	soakSamples = 60
	soakPace    = 250 * time.Millisecond
	definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	definition  = `{"metadata":{"name":"things.%[1]s"},"spec":{"group":"%[1]s","scope":"Cluster",
		"names":{"plural":"things","kind":"Thing"},"versions":[{"name":"v1","served":true,"storage":true,"schema":
		{"openAPIV3Schema":{"type":"object","properties":{"name":{"type":"string","pattern":"^%[1]s$",
		"x-kubernetes-validations":[{"rule":"self == '%[1]s'"}]}}}}}]}}`
)

// gauges must level off: the median of the last quarter may exceed that of the third by a tenth, and by this much.
var gauges = map[string]float64{
	"process_resident_memory_bytes": 0, "process_open_fds": 3, "keelson_tasks": 5, "store_bytes": 0,
}

// soak never uses a name twice, so whatever is kept for each name shows.
func soak(length time.Duration) {
	// The default bound on history would be reached only in the last quarter.
	s := startServer("soak", nil, "--history-max-size=32")
	defer s.kill()
	samples, cycles := map[string][]float64{}, 0
	pace := time.NewTicker(soakPace)
	for range soakSamples {
		for end := time.Now().Add(length / soakSamples); time.Now().Before(end); <-pace.C {
			churn(s, cycles)
			cycles++
		}
		line := fmt.Sprint(cycles, " cycles")
		for name, value := range measure(s) {
			samples[name] = append(samples[name], value)
			line += fmt.Sprintf(", %s %.0f", name, value)
		}
		log.Print(line)
	}
	for name, slack := range gauges {
		var medians []float64
		for quarter := range slices.Chunk(samples[name], soakSamples/4) {
			medians = append(medians, slices.Sorted(slices.Values(quarter))[len(quarter)/2])
		}
		log.Printf("%s by quarter: %.0f", name, medians)
		if medians[3] > medians[2]*1.1+slack {
			defer fail("%s is still growing", name)
		}
	}
}

// churn makes and removes a namespace with objects, and now and then a definition, on a connection of its own.
func churn(shared *server, cycle int) {
	s := &server{process: shared.process, address: shared.address, transport: shared.transport.Clone()}
	defer s.transport.CloseIdleConnections()
	ctx, hangUp := context.WithCancel(context.Background())
	watch := func(path string, isRead bool) {
		body := must(s.open(ctx, "GET", path, "")).Body
		context.AfterFunc(ctx, func() { body.Close() })
		if isRead {
			go io.Copy(io.Discard, body)
		}
	}
	name := fmt.Sprint("soak", cycle)
	maps := "/api/v1/namespaces/" + name + "/configmaps"
	create := func(path, body string) {
		s.await(func() bool { code, _ := s.call("POST", path, body); return code == 201 || code == 409 })
	}
	remove := func(path string) {
		s.await(func() bool { code, _ := s.call("DELETE", path, ""); return code == 200 || code == 404 })
	}
	create("/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q}}`, name))
	watch(maps+"?watch=1", true)
	watch("/api/v1/configmaps?watch=1&fieldSelector=metadata.name%3D"+name+"-0", false)
	for at := range 4 {
		metadata := fmt.Sprintf(`"metadata":{"name":"%s-%d","labels":{%[1]q:"a"}}`, name, at)
		create(maps, fmt.Sprintf(`{%s,"data":{"a":%q}}`, metadata, strings.Repeat("x", 10_000)))
		s.insist("PATCH", fmt.Sprintf("%s/%s-%d", maps, name, at), `{"data":{"b":"c"}}`)
	}
	s.insist("GET", maps+"?limit=2", "")
	if group := name + ".example.com"; cycle%4 == 0 {
		things := "/apis/" + group + "/v1/things"
		create(definitions, fmt.Sprintf(definition, group))
		create(things, fmt.Sprintf(`{"apiVersion":"%s/v1","kind":"Thing","metadata":{"name":"a"},"name":%[1]q}`, group))
		watch(things+"?watch=1", true)
		s.insist("GET", "/openapi/v3/apis/"+group+"/v1", "")
		remove(definitions + "/things." + group)
	}
	remove("/api/v1/namespaces/" + name)
	hangUp()
	// A connection is idle once its watches have ended, which takes a moment.
	time.AfterFunc(time.Second, s.transport.CloseIdleConnections)
}

func measure(s *server) map[string]float64 {
	body := must(s.open(context.Background(), "GET", "/metrics", "")).Body
	defer body.Close()
	metrics := must(io.ReadAll(body))
	values := map[string]float64{"store_bytes": float64(must(os.Stat(filepath.Join(s.folder, "store.db"))).Size())}
	for name := range gauges {
		if found := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindSubmatch(metrics); found != nil {
			values[name] = must(strconv.ParseFloat(string(found[1]), 64))
		} else if values[name] == 0 {
			fail("/metrics lacks %s", name)
		}
	}
	return values
}
