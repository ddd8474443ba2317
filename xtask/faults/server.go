package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A process can be killed and started again.
type process struct {
	name        string
	words, envs []string
	command     *exec.Cmd
	ended       chan struct{}
}

func (p *process) start() {
	log := must(os.OpenFile(filepath.Join(scratch, p.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600))
	defer log.Close()
	command, ended := exec.Command(p.words[0], p.words[1:]...), make(chan struct{})
	command.Env, command.Stdout, command.Stderr = p.envs, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(command.Start())
	p.command, p.ended = command, ended
	go func() { _ = command.Wait(); close(ended) }()
}

func (p *process) signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// freeAddress is below the ports that the kernel hands out, so it stays free while its process is down.
func freeAddress() string {
	for {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000))); err == nil {
			defer listener.Close()
			return listener.Addr().String()
		}
	}
}

type server struct {
	process
	address, folder string
	transport       *http.Transport
	// How many recorded writes it has acknowledged, and refused for lack of space.
	acknowledged, refused atomic.Int64
}

func startServer(name string, envs []string, flags ...string) *server {
	s := &server{address: freeAddress(), folder: filepath.Join(scratch, name)}
	_, port, _ := net.SplitHostPort(s.address)
	words := []string{*keelsonPath, "up", "--data-dir", s.folder, "--secure-port", port}
	s.process = process{name: name, words: append(words, flags...), envs: envs}
	s.start()
	var kubeconfig []byte
	s.await(func() bool {
		kubeconfig, _ = os.ReadFile(filepath.Join(s.folder, "kubeconfig"))
		return len(kubeconfig) > 0
	})
	field := func(name string) []byte {
		return must(base64.StdEncoding.DecodeString(string(regexp.MustCompile(name + `-data: (\S+)`).FindSubmatch(kubeconfig)[1])))
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), CurvePreferences: []tls.CurveID{tls.X25519}}
	config.RootCAs.AppendCertsFromPEM(field("certificate-authority"))
	config.Certificates = append(config.Certificates, must(tls.X509KeyPair(field("client-certificate"), field("client-key"))))
	s.transport = &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, MaxConnsPerHost: 1}
	return s
}

func (s *server) await(isUp func() bool) {
	until(s.name+" serves", func() bool {
		if s.hasEnded() {
			fail("%s has ended by itself", s.name)
		}
		return isUp()
	})
}

// awaitWrites returns once it has acknowledged that many more.
func (s *server) awaitWrites(count int) {
	goal := s.acknowledged.Load() + int64(count)
	s.await(func() bool { return s.acknowledged.Load() >= goal })
}

// An object has the fields of a ConfigMap, a list and a Status that are looked at.
type object struct {
	Metadata struct {
		Name            string
		ResourceVersion int64 `json:",string"`
	}
	Data  struct{ Value string }
	Items []object
	Code  int
}

func (s *server) open(ctx context.Context, method, path, body string) (*http.Response, error) {
	request := must(http.NewRequestWithContext(ctx, method, "https://"+s.address+path, strings.NewReader(body)))
	request.GetBody = nil // so that no write is sent twice
	request.Header.Set("Content-Type", "application/json")
	if method == "PATCH" {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	return s.transport.RoundTrip(request)
}

// call returns the code 0 if there was no answer.
func (s *server) call(method, path, body string) (code int, answer object) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	response, err := s.open(ctx, method, path, body)
	if err != nil {
		return 0, answer
	}
	defer response.Body.Close()
	bytes, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, answer
	}
	if response.StatusCode < 300 {
		check(json.Unmarshal(bytes, &answer))
	}
	return response.StatusCode, answer
}

// insist repeats a request until it succeeds.
func (s *server) insist(method, path, body string) (answer object) {
	s.await(func() bool {
		var code int
		code, answer = s.call(method, path, body)
		return code/100 == 2
	})
	return answer
}
