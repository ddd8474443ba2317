// Package interop runs client-go and controller-runtime against keelson, started by envtest as any suite starts it.
package interop

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

const patience = time.Minute

var (
	environment = &envtest.Environment{
		CRDDirectoryPaths:     []string{"testdata/crd.yaml"},
		ErrorIfCRDPathMissing: true,
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"testdata/webhooks.yaml"}},
	}
	clientset *kubernetes.Clientset
)

func TestMain(m *testing.M) {
	log.SetLogger(zap.New())
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// envtest would remove a folder of its own making when a test restarts the server.
	certificates, err := os.MkdirTemp("", "certificates")
	if err != nil {
		return err
	}
	defer os.RemoveAll(certificates)
	environment.ControlPlane.GetAPIServer().CertDir = certificates
	config, err := environment.Start()
	if err != nil {
		return fmt.Errorf("run these tests with `cargo xtask interop`: %w", err)
	}
	clientset = kubernetes.NewForConfigOrDie(config)
	m.Run()
	return environment.Stop()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newNamespace(t *testing.T) string {
	t.Helper()
	wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	namespace, err := clientset.CoreV1().Namespaces().Create(t.Context(), wanted, metav1.CreateOptions{})
	check(t, err)
	return namespace.Name
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	condition := func(context.Context) (bool, error) { return holds(), nil }
	if err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, patience, true, condition); err != nil {
		t.Fatalf("timed out waiting until %s", what)
	}
}

func expect(t *testing.T, events <-chan string, wanted ...string) {
	t.Helper()
	for _, next := range wanted {
		select {
		case event := <-events:
			if event != next {
				t.Fatalf("got %q, want %q", event, next)
			}
		case <-time.After(patience):
			t.Fatalf("timed out waiting for %q", next)
		}
	}
}
