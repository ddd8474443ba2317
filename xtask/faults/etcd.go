package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const etcdFaultsPerRound = 6

type member struct {
	process
	address string
	// peers carries what the other members send it.
	peers *link
}

// A cluster is two replicas on three members, with a link on every path.
type cluster struct {
	members  [3]*member
	replicas []*server
	links    [2][]*link
	random   *rand.Rand
}

func startCluster() *cluster {
	c := &cluster{random: random(0)}
	var peers []string
	for at := range c.members {
		name, listen := fmt.Sprint("m", at), freeAddress()
		m := &member{address: freeAddress(), peers: newLink(listen)}
		m.process = process{name: name, words: []string{
			*etcdPath, "--name", name, "--data-dir", filepath.Join(scratch, name), "--unsafe-no-fsync", "--log-level=error",
			"--heartbeat-interval=50", "--election-timeout=400",
			"--listen-client-urls=http://" + m.address, "--advertise-client-urls=http://" + m.address,
			"--listen-peer-urls=http://" + listen, "--initial-advertise-peer-urls=http://" + m.peers.address,
		}}
		c.members[at], peers = m, append(peers, name+"=http://"+m.peers.address)
	}
	for _, m := range c.members {
		m.words = append(m.words, "--initial-cluster="+strings.Join(peers, ","))
		m.start()
	}
	c.leader()
	for at := range c.links {
		var urls []string
		for _, m := range c.members {
			l := newLink(m.address)
			c.links[at], urls = append(c.links[at], l), append(urls, "http://"+l.address)
		}
		flags := []string{"--etcd-servers=" + strings.Join(urls, ","), "--etcd-compaction-interval=0", "--housekeeping=false"}
		c.replicas = append(c.replicas, startServer(fmt.Sprint("replica", at), nil, flags...))
	}
	return c
}

// ask calls etcd's JSON gateway.
func (m *member) ask(method, body string, answer any) bool {
	client := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post("http://"+m.address+"/v3/"+method, "application/json", strings.NewReader(body))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == 200 && json.NewDecoder(response.Body).Decode(answer) == nil
}

func (c *cluster) leader() (leader *member) {
	until("etcd has a leader", func() bool {
		for _, leader = range c.members {
			var status struct {
				Leader string
				Header struct {
					ID string `json:"member_id"`
				}
			}
			if leader.ask("maintenance/status", "{}", &status) && status.Leader == status.Header.ID {
				return true
			}
		}
		return false
	})
	return leader
}

// victim is the leader two times in three.
func (c *cluster) victim() *member {
	if at := c.random.IntN(2 * len(c.members)); at < len(c.members) {
		return c.members[at]
	}
	return c.leader()
}

// linger is mostly long enough for an election.
func (c *cluster) linger() { time.Sleep(time.Duration(300+c.random.IntN(1200)) * time.Millisecond) }

func (c *cluster) killLeader(*round) {
	leader := c.leader()
	leader.kill()
	c.leader()
	leader.start()
	until("the member is back", func() bool { return leader.ask("kv/range", `{"key":"AA=="}`, new(any)) })
}

// isolateMember leaves it within the replicas' reach. A member's requests to its peers name its own URL.
func (c *cluster) isolateMember(*round) {
	victim := c.victim()
	for _, m := range c.members {
		if m == victim {
			m.peers.cut.Store(new(string))
		} else {
			m.peers.cut.Store(&victim.peers.address)
		}
		defer m.peers.cut.Store(nil)
	}
	c.linger()
}

func (c *cluster) withReplicaCutOff(at int, resets bool, meanwhile func()) {
	for _, l := range c.links[at] {
		l.resets.Store(resets)
		l.cut.Store(new(string))
		defer l.cut.Store(nil)
	}
	meanwhile()
}

func (c *cluster) isolateReplica(*round) {
	c.withReplicaCutOff(c.random.IntN(2), c.random.IntN(2) == 0, c.linger)
}

func (c *cluster) pause(p *process) {
	p.signal(syscall.SIGSTOP)
	c.linger()
	p.signal(syscall.SIGCONT)
}

// compact takes away changes that one replica has yet to see.
func (c *cluster) compact(r *round) {
	at := c.random.IntN(2)
	c.withReplicaCutOff(at, true, func() {
		c.replicas[1-at].awaitWrites(5)
		goal := c.replicas[1-at].insist("GET", r.collection(), "").Metadata.ResourceVersion
		until("etcd is compacted", func() bool {
			// Not past what the watches have had, or the judge could not know every change.
			reached := r.reached()
			return reached >= goal && c.leader().ask("kv/compaction", fmt.Sprintf(`{"revision":%d}`, reached), new(any))
		})
	})
	r.Compacted = true
}

func strikeEtcd(count int) {
	c := startCluster()
	faults := []struct {
		name   string
		strike func(*round)
	}{
		{"leader killed", c.killLeader},
		{"member cut off", c.isolateMember},
		{"replica cut off", c.isolateReplica},
		{"member paused", func(*round) { c.pause(&c.victim().process) }},
		{"replica paused", func(*round) { c.pause(&c.replicas[c.random.IntN(2)].process) }},
		{"compaction", c.compact},
	}
	passed := tally{}
	for number := 0; passed["etcd faults"] < count; number++ {
		passed.accept(record(number, c.replicas, func(r *round) {
			for _, at := range c.random.Perm(len(faults))[:min(etcdFaultsPerRound, count-passed["etcd faults"])] {
				faults[at].strike(r)
				for _, replica := range c.replicas {
					replica.awaitWrites(3)
				}
				passed[faults[at].name]++
				passed["etcd faults"]++
			}
		}))
	}
	for _, replica := range c.replicas {
		replica.kill()
	}
	for _, m := range c.members {
		m.kill()
	}
}
