package main

import (
	_ "embed"
	"encoding/binary"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

//go:embed shim/disk.c
var shim string

const (
	crashesPerRound = 20
	sectorBytes     = 512
)

// A disk is the folder through which the shim is steered, with the server on it.
type disk struct {
	*server
	controls string
	random   *rand.Rand
}

// strikeDisk crashes a server on the embedded store, each time after some other fault.
func strikeDisk(crashes int) {
	d := disk{controls: must(os.MkdirTemp(scratch, "disk")), random: random(0)}
	library := filepath.Join(scratch, "disk.so")
	compile := exec.Command("cc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", library, "-xc", "-")
	compile.Stdin, compile.Stderr = strings.NewReader(shim), os.Stderr
	check(compile.Run())
	d.server = startServer("embedded", []string{"LD_PRELOAD=" + library, "FAULTS_DISK=" + d.controls})
	defer d.kill()

	faults := []struct {
		name   string
		strike func()
	}{{"kill", func() {}}, {"full disk", d.fill}, {"failed sync", d.failSync}, {"stalled sync", d.stallSync}}
	passed, number := tally{}, 0
	for ; passed["crashes"] < crashes; number++ {
		passed.accept(record(number, []*server{d.server}, func(*round) {
			for range min(crashesPerRound, crashes-passed["crashes"]) {
				fault := faults[passed["crashes"]%len(faults)]
				d.awaitWrites(1 + d.random.IntN(20))
				fault.strike()
				d.kill()
				if d.random.IntN(3) > 0 {
					passed["unsynced sectors lost"] += d.cutPower(d.random.Float64())
					passed["power cuts"]++
				} else {
					d.cutPower(-1)
				}
				d.set("stalled", false)
				d.start()
				passed[fault.name]++
				passed["crashes"]++
			}
		}))
	}

	// The planted bug: writes are acknowledged that are not on the disk.
	broken := judge(record(number, []*server{d.server}, func(*round) {
		d.awaitWrites(1)
		d.set("lying", true)
		d.awaitWrites(20)
		d.kill()
		d.cutPower(1)
		d.set("lying", false)
		d.start()
		d.awaitWrites(100)
	}))
	if broken["durable"] == nil || broken["linearizable"] == nil {
		fail("the planted bug went unnoticed: %v", broken)
	}
	log.Printf("the planted bug breaks %d guarantees", len(broken))
}

func (d disk) set(fault string, isOn bool) {
	if path := filepath.Join(d.controls, fault); isOn {
		check(os.WriteFile(path, nil, 0o600))
	} else {
		check(os.RemoveAll(path))
	}
}

// fill expects writes to be refused, reads to work, and writes to resume without a restart.
func (d disk) fill() {
	refused := d.refused.Load()
	d.set("full", true)
	d.await(func() bool { return d.refused.Load() > refused+2 })
	for _, path := range []string{configMaps + "?limit=1", "/api/v1/podtemplates"} {
		d.insist("GET", path, "")
	}
	d.set("full", false)
	d.awaitWrites(3)
}

func (d disk) failSync() {
	d.set("failing", true)
	until("a failed sync ends the server", d.hasEnded)
	d.set("failing", false)
}

// stallSync now and then lasts long enough for a bookmark, and may end before the crash.
func (d disk) stallSync() {
	d.set("stalled", true)
	time.Sleep([]time.Duration{20, 20, 30, 30, 40, 40, 60, 1200}[d.random.IntN(8)] * time.Millisecond)
	if d.random.IntN(2) == 0 {
		d.set("stalled", false)
		d.awaitWrites(3)
	}
}

// cutPower loses that share of the sectors written since the last sync, and tells how many. A negative share is no
// power cut: what is not synced stays, and stays at risk.
func (d disk) cutPower(share float64) (lost int) {
	type write struct {
		offset     int64
		old, fresh []byte
	}
	for _, name := range []string{"store.db", "store.db-wal"} {
		path := filepath.Join(d.controls, name)
		all, _ := os.ReadFile(path)
		var writes []write
		notes := all
		for len(notes) >= 16 {
			offset, length := binary.NativeEndian.Uint64(notes), int(binary.NativeEndian.Uint64(notes[8:]))
			if len(notes) < 16+2*length {
				break
			}
			writes = append(writes, write{int64(offset), notes[16:][:length], notes[16+length:][:length]})
			notes = notes[16+2*length:]
		}
		if share < 0 {
			// The kill may have cut the last note short.
			check(os.WriteFile(path, all[:len(all)-len(notes)], 0o600))
			continue
		}
		file := must(os.OpenFile(filepath.Join(d.folder, name), os.O_WRONLY, 0))
		for _, w := range slices.Backward(writes) {
			must(file.WriteAt(w.old, w.offset))
		}
		for _, w := range writes {
			for len(w.fresh) > 0 {
				length := min(len(w.fresh), int(sectorBytes-w.offset%sectorBytes))
				if d.random.Float64() < share {
					lost++
				} else {
					must(file.WriteAt(w.fresh[:length], w.offset))
				}
				w.offset, w.fresh = w.offset+int64(length), w.fresh[length:]
			}
		}
		check(file.Close())
		check(os.RemoveAll(path))
	}
	return lost
}
