package main

import (
	"bytes"
	"net"
	"sync/atomic"
	"time"
)

// A link is a proxy on loopback. While it is cut, bytes wait in it, as they would for a retransmission.
type link struct {
	address string
	// cut stops the connections whose first bytes hold this text, and so all if it is empty.
	cut atomic.Pointer[string]
	// resets makes a cut end those connections instead.
	resets atomic.Bool
}

func newLink(target string) *link {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	l := &link{address: listener.Addr().String()}
	go func() {
		for {
			go l.carry(must(listener.Accept()), target)
		}
	}()
	return l
}

func (l *link) carry(near net.Conn, target string) {
	defer near.Close()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	first := make([]byte, 4096)
	length, _ := near.Read(first)
	first = first[:length]
	isCut := func() bool { text := l.cut.Load(); return text != nil && bytes.Contains(first, []byte(*text)) }
	ended := make(chan struct{}, 2)
	pump := func(from, to net.Conn, chunk []byte) {
		defer func() { ended <- struct{}{} }()
		for buffer := make([]byte, 16<<10); ; {
			for isCut() {
				if l.resets.Load() {
					return
				}
				time.Sleep(10 * time.Millisecond)
			}
			if _, err := to.Write(chunk); err != nil {
				return
			}
			length, err := from.Read(buffer)
			if chunk = buffer[:length]; err != nil {
				return
			}
		}
	}
	go pump(near, far, first)
	go pump(far, near, nil)
	<-ended
}
