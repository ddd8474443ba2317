// A node for the tests: the kubelet's own streaming code, in front of a few built-in commands instead of containers.
//
// Usage: node KUBELET_ADDRESS WORKLOAD_ADDRESS
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"k8s.io/apimachinery/pkg/types"
	protocols "k8s.io/apimachinery/pkg/util/remotecommand"
	terminal "k8s.io/client-go/tools/remotecommand"
	"k8s.io/kubelet/pkg/cri/streaming/portforward"
	"k8s.io/kubelet/pkg/cri/streaming/remotecommand"
	"k8s.io/utils/exec"
)

const patience = 2 * time.Minute

type runtime struct{}

func (runtime) ExecInContainer(_ context.Context, _ string, _ types.UID, _ string, command []string, in io.Reader, out, errOut io.WriteCloser, _ bool, resize <-chan terminal.TerminalSize, _ time.Duration) error {
	switch command[0] {
	case "cat":
		_, err := io.Copy(out, in)
		return err
	case "fail":
		fmt.Fprintln(out, "to stdout")
		fmt.Fprintln(errOut, "to stderr")
		return exec.CodeExitError{Err: errors.New("failed"), Code: 3}
	case "size":
		size := <-resize
		fmt.Fprintf(out, "%d by %d\n", size.Width, size.Height)
		return nil
	}
	return fmt.Errorf("no command %q", command[0])
}

func (runtime) AttachContainer(_ context.Context, _ string, _ types.UID, _ string, in io.Reader, out, _ io.WriteCloser, _ bool, _ <-chan terminal.TerminalSize) error {
	fmt.Fprint(out, "attached: ")
	_, err := io.Copy(out, in)
	return err
}

func (runtime) PortForward(_ context.Context, _ string, _ types.UID, port int32, stream io.ReadWriteCloser) error {
	fmt.Fprintf(stream, "port %d: ", port)
	_, err := io.Copy(stream, stream)
	return err
}

// Describes the request, which shows what was and what was not passed on.
func describe(w http.ResponseWriter, r *http.Request) {
	size, _ := io.Copy(io.Discard, r.Body)
	fmt.Fprintf(w, "%s %s %d bytes, authorization %q", r.Method, r.URL, size, r.Header.Get("Authorization"))
}

func kubelet() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", describe)
	mux.HandleFunc("/{verb}/default/web/main", func(w http.ResponseWriter, r *http.Request) {
		options, err := remotecommand.NewOptions(r)
		switch {
		case r.PathValue("verb") == "containerLogs":
			describe(w, r)
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case r.PathValue("verb") == "attach":
			remotecommand.ServeAttach(w, r, runtime{}, "web", "", "main", options, patience, patience, protocols.SupportedStreamingProtocols)
		default:
			remotecommand.ServeExec(w, r, runtime{}, "web", "", "main", r.URL.Query()["command"], options, patience, patience, protocols.SupportedStreamingProtocols)
		}
	})
	mux.HandleFunc("/portForward/default/web", func(w http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(w, r, runtime{}, "web", "", &portforward.V4Options{}, patience, patience, portforward.SupportedProtocols)
	})
	return mux
}

func workload() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", describe)
	mux.Handle("/moved", http.RedirectHandler("/here", http.StatusFound))
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `<a href="/next">next</a>`) })
	return mux
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func main() {
	secure := httptest.Server{Listener: listen(os.Args[1]), Config: &http.Server{Handler: kubelet()}}
	secure.StartTLS()
	log.Fatal(http.Serve(listen(os.Args[2]), workload()))
}
