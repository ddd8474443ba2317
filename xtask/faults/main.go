// Command faults records what clients see of a keelson under faults, and judges it afterwards. It also runs the soak.
// docs/guarantees.md describes both.
package main

import (
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

var (
	keelsonPath = flag.String("keelson", "", "the server to test")
	etcdPath    = flag.String("etcd", "", "the etcd to run")
	seed        = flag.Uint64("seed", 1, "chooses the faults and the requests")
	crashes     = flag.Int("crashes", 0, "how often to crash a server on the embedded store")
	etcdFaults  = flag.Int("etcd-faults", 0, "how many faults strike etcd under two replicas")
	soakTime    = flag.Duration("soak", 0, "how long to churn objects, definitions, watches and connections")

	// scratch holds every file of a run, and is kept if that fails.
	scratch string
)

func main() {
	flag.Parse()
	scratch = must(os.MkdirTemp("", "keelson-faults"))
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() { fail("stopped by %v", <-interrupted) }()

	if *crashes > 0 {
		strikeDisk(*crashes)
	}
	if *etcdFaults > 0 {
		strikeEtcd(*etcdFaults)
	}
	if *soakTime > 0 {
		soak(*soakTime)
	}
	check(os.RemoveAll(scratch))
}

// fail ends the run. The kernel then ends its children.
func fail(format string, values ...any) {
	log.Fatalf("FAILED with seed %d: %s\nlogs and histories are in %s", *seed, fmt.Sprintf(format, values...), scratch)
}

func check(err error) {
	if err != nil {
		fail("%v", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

func until(what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(3*time.Millisecond + time.Since(began)/20) {
		if time.Since(began) > 2*time.Minute {
			fail("timed out waiting until %s", what)
		}
	}
}
