package interop

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func TestTheServerIsKeelson(t *testing.T) {
	version, err := clientset.Discovery().ServerVersion()
	check(t, err)
	if !strings.Contains(version.GitVersion, "keelson") {
		t.Fatalf("envtest started %s", version.GitVersion)
	}
}

func TestAnInformerFollowsItsSelectorAcrossARestartOfTheServer(t *testing.T) {
	ctx, namespace := t.Context(), newNamespace(t)
	configMaps := clientset.CoreV1().ConfigMaps(namespace)
	put := func(name, seen, value string) {
		wanted := applycorev1.ConfigMap(name, namespace).WithLabels(map[string]string{"seen": seen}).WithData(map[string]string{"k": value})
		_, err := configMaps.Apply(ctx, wanted, metav1.ApplyOptions{FieldManager: "test"})
		check(t, err)
	}
	put("before", "yes", "1")

	events := make(chan string, 16)
	note := func(verb string, object any) {
		configMap := object.(*corev1.ConfigMap)
		events <- verb + " " + configMap.Name + "=" + configMap.Data["k"]
	}
	selected := informers.WithTweakListOptions(func(options *metav1.ListOptions) { options.LabelSelector = "seen=yes" })
	factory := informers.NewSharedInformerFactoryWithOptions(clientset, 0, informers.WithNamespace(namespace), selected)
	_, err := factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { note("add", object) },
		DeleteFunc: func(object any) { note("delete", object) },
		UpdateFunc: func(old, object any) {
			// A new list reports every object again.
			if old.(metav1.Object).GetResourceVersion() != object.(metav1.Object).GetResourceVersion() {
				note("update", object)
			}
		},
	})
	check(t, err)
	factory.Start(ctx.Done())
	expect(t, events, "add before=1")

	put("hidden", "no", "1")
	put("before", "yes", "2")
	put("before", "no", "3")
	expect(t, events, "update before=2", "delete before=2")

	server := environment.ControlPlane.APIServer
	check(t, server.Stop())
	check(t, server.Start())
	put("hidden", "yes", "2")
	expect(t, events, "add hidden=2")
}

func TestLeadershipPassesWhenTheLeaderLeaves(t *testing.T) {
	namespace, leaders := newNamespace(t), make(chan string, 2)
	stand := func(name string, onNewLeader func(string)) context.CancelFunc {
		ctx, leave := context.WithCancel(t.Context())
		go leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{
				LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: "leader"},
				Client:     clientset.CoordinationV1(),
				LockConfig: resourcelock.ResourceLockConfig{Identity: name},
			},
			LeaseDuration: 2 * patience, RenewDeadline: patience, RetryPeriod: 50 * time.Millisecond, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{
				OnStartedLeading: func(context.Context) { leaders <- name + " leads" },
				OnStoppedLeading: func() {},
				OnNewLeader:      onNewLeader,
			},
		})
		return leave
	}
	leave := stand("first", nil)
	expect(t, leaders, "first leads")
	defer stand("second", func(leader string) {
		if leader == "first" {
			leaders <- "second follows"
		}
	})()
	expect(t, leaders, "second follows")
	leave()
	expect(t, leaders, "second leads")
}

func TestAppliersShareAnObjectAndConflictOverAField(t *testing.T) {
	namespace := newNamespace(t)
	apply := func(manager string, force bool, data map[string]string) (*corev1.ConfigMap, error) {
		wanted := applycorev1.ConfigMap("shared", namespace).WithData(data)
		return clientset.CoreV1().ConfigMaps(namespace).Apply(t.Context(), wanted, metav1.ApplyOptions{FieldManager: manager, Force: force})
	}
	_, err := apply("one", false, map[string]string{"a": "1", "b": "1", "c": "1"})
	check(t, err)
	if _, err = apply("two", false, map[string]string{"b": "2"}); !apierrors.IsConflict(err) {
		t.Fatalf("got %v, want a conflict", err)
	}
	_, err = apply("two", true, map[string]string{"b": "2"})
	check(t, err)
	result, err := apply("one", false, map[string]string{"a": "1"})
	check(t, err)
	owned, err := applycorev1.ExtractConfigMap(result, "two")
	check(t, err)
	if !maps.Equal(result.Data, map[string]string{"a": "1", "b": "2"}) || !maps.Equal(owned.Data, map[string]string{"b": "2"}) {
		t.Fatalf("the data is %v, of which two owns %v", result.Data, owned.Data)
	}
}
