package interop

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Greeting asks for a ConfigMap of its name that holds its text.
type Greeting struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Text string `json:"text,omitempty"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	} `json:"status"`
}

type GreetingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Greeting `json:"items"`
}

func (greeting *Greeting) DeepCopyObject() runtime.Object {
	copied := *greeting
	copied.ObjectMeta = *greeting.ObjectMeta.DeepCopy()
	return &copied
}

func (list *GreetingList) DeepCopyObject() runtime.Object {
	copied := &GreetingList{TypeMeta: list.TypeMeta, ListMeta: *list.ListMeta.DeepCopy()}
	for _, item := range list.Items {
		copied.Items = append(copied.Items, *item.DeepCopyObject().(*Greeting))
	}
	return copied
}

func init() {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.Scheme.AddKnownTypes(version, &Greeting{}, &GreetingList{})
	metav1.AddToGroupVersion(scheme.Scheme, version)
}

type operator struct{ client.Client }

func (o operator) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var greeting Greeting
	if err := o.Get(ctx, request.NamespacedName, &greeting); err != nil || greeting.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, o, configMap, func() error {
		configMap.Data = map[string]string{"text": greeting.Spec.Text}
		return ctrl.SetControllerReference(&greeting, configMap, o.Scheme())
	})
	if err != nil {
		return ctrl.Result{}, err
	}
	greeting.Status.ObservedGeneration = greeting.Generation
	return ctrl.Result{}, o.Status().Update(ctx, &greeting)
}

func (operator) Default(_ context.Context, object runtime.Object) error {
	if greeting := object.(*Greeting); greeting.Spec.Text == "" {
		greeting.Spec.Text = "hello"
	}
	return nil
}

func (operator) ValidateCreate(_ context.Context, object runtime.Object) (admission.Warnings, error) {
	if object.(*Greeting).Spec.Text == "go away" {
		return nil, errors.New("that is rude")
	}
	return nil, nil
}

func (o operator) ValidateUpdate(ctx context.Context, _, object runtime.Object) (admission.Warnings, error) {
	return o.ValidateCreate(ctx, object)
}

func (operator) ValidateDelete(context.Context, runtime.Object) (admission.Warnings, error) {
	return nil, nil
}

func startOperator(t *testing.T) {
	hooks := environment.WebhookInstallOptions
	manager, err := ctrl.NewManager(environment.Config, ctrl.Options{
		LeaderElection: true, LeaderElectionID: "operator", LeaderElectionNamespace: "default",
		Metrics:       metrics.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir}),
	})
	check(t, err)
	logic := operator{manager.GetClient()}
	check(t, ctrl.NewControllerManagedBy(manager).For(&Greeting{}).Owns(&corev1.ConfigMap{}).Complete(logic))
	check(t, ctrl.NewWebhookManagedBy(manager).For(&Greeting{}).WithDefaulter(logic).WithValidator(logic).Complete())
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { check(t, <-stopped) })
	until(t, "the webhooks listen", func() bool { return manager.GetWebhookServer().StartedChecker()(nil) == nil })
}

func TestAnOperatorWorksAndItsObjectsAreCollected(t *testing.T) {
	ctx, namespace := t.Context(), newNamespace(t)
	startOperator(t)
	direct, err := client.New(environment.Config, client.Options{})
	check(t, err)
	meta := metav1.ObjectMeta{Namespace: namespace, Name: "world"}
	greeting, configMap := &Greeting{ObjectMeta: meta}, &corev1.ConfigMap{ObjectMeta: meta}
	read := func(object client.Object) error { return direct.Get(ctx, client.ObjectKeyFromObject(object), object) }
	says := func(text string) func() bool {
		return func() bool { return read(configMap) == nil && configMap.Data["text"] == text }
	}
	isGone := func(object client.Object) func() bool {
		return func() bool { return apierrors.IsNotFound(read(object)) }
	}
	say := func(text string) error {
		return direct.Patch(ctx, greeting, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"text":"`+text+`"}}`)))
	}

	check(t, direct.Create(ctx, greeting))
	until(t, "the default text is published", says("hello"))
	if err := say("go away"); err == nil || !strings.Contains(err.Error(), "that is rude") {
		t.Fatalf("got %v, want the webhook's refusal", err)
	}
	check(t, say("welcome"))
	until(t, "the status follows", func() bool { return read(greeting) == nil && greeting.Status.ObservedGeneration == 2 })
	check(t, direct.Delete(ctx, configMap))
	until(t, "the ConfigMap is back", says("welcome"))

	check(t, direct.Delete(ctx, greeting))
	until(t, "the ConfigMap is collected", isGone(configMap))

	check(t, direct.Create(ctx, &Greeting{ObjectMeta: meta}))
	whole := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	check(t, direct.Delete(ctx, whole))
	until(t, "the namespace has gone", isGone(whole))
	until(t, "its greeting has gone", isGone(greeting))
}
