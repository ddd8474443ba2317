# Pods, their subresources, pod templates and ReplicationControllers.
flags: ["--disable-admission-plugins=ServiceAccount,Priority,DefaultTolerationSeconds"]
shared:
  - &causes [details.causes.field, details.causes.reason]
  - &app {name: app, image: "app:1"}
  - &pod {metadata: {name: a, labels: {app: web}}, spec: {containers: [*app]}}
cases:
  a-pod-gets-defaults:
    - {post: "v1:pods", body: {metadata: {name: a}, spec: {hostNetwork: true, volumes: [{name: v}], containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1, memory: 1Gi}}, readinessProbe: {httpGet: {port: 80}}}]}}, show: [spec, status]}
    - {get: "v1:pods", accept: Table, show: [columnDefinitions.name]}
  a-bad-spec-is-refused:
    - {post: "v1:pods", body: {metadata: {name: a}, spec: {containers: [*app, *app], restartPolicy: Often}}, show: *causes}
    - {post: "v1:pods", body: {metadata: {name: a}, spec: {volumes: [{name: v, nfs: {path: x}}], containers: [{<<: *app, volumeMounts: [{name: v, mountPath: /v}]}]}}}
    - {post: "v1:pods", body: {metadata: {name: a}, spec: {containers: [{<<: *app, livenessProbe: {}}]}}}
    - {post: "v1:pods", body: {metadata: {name: a}, spec: {containers: [{<<: *app, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]}}}
    - {post: "v1:pods", body: {metadata: {name: a}, spec: {os: {name: windows}, hostPID: true, containers: [*app]}}}
  an-update-changes-little:
    - {post: "v1:pods", body: *pod, setup: true}
    - {strategic: "v1:pods/a", body: {spec: {containers: [{name: app, image: "app:2"}]}}, show: [metadata.generation]}
    - {merge: "v1:pods/a", body: {spec: {hostname: other}}, show: reason}
    - {merge: "v1:pods/a/ephemeralcontainers", body: {spec: {ephemeralContainers: [{name: debug, image: "sh:1"}]}}, show: [spec.ephemeralContainers]}
    - {merge: "v1:pods/a/ephemeralcontainers", body: {spec: {ephemeralContainers: []}}, show: *causes}
    - {strategic: "v1:pods/a/resize", body: {spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}}
  a-pod-is-bound-once-and-then-leaves-gracefully:
    - {post: "v1:pods", body: *pod, setup: true}
    - {post: "v1:pods/a/binding", body: {metadata: {name: a}, target: {kind: Pod}}}
    - {post: "v1:pods/a/binding", body: &binding {metadata: {name: a}, target: {name: n1}}}
    - {post: "v1:bindings", body: *binding}
    - {delete: "v1:pods/a", show: [metadata.deletionGracePeriodSeconds, spec.nodeName, status.conditions]}
  an-eviction-spends-the-budget:
    - {post: "v1:pods", body: *pod, setup: true}
    - {merge: "v1:pods/a/status", body: {status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}, setup: true}
    - {post: "policy/v1:poddisruptionbudgets", body: {metadata: {name: b}, spec: {minAvailable: 1, selector: {}}}, setup: true}
    - {merge: "policy/v1:poddisruptionbudgets/b/status", body: {status: {observedGeneration: 1, desiredHealthy: 1, currentHealthy: 1}}, setup: true}
    - {post: "v1:pods/a/eviction", body: &eviction {apiVersion: policy/v1, kind: Eviction, metadata: {name: a}}}
    - {merge: "policy/v1:poddisruptionbudgets/b/status", body: {status: {disruptionsAllowed: 1}}, setup: true}
    - {post: "v1:pods/a/eviction", body: *eviction}
    - {get: "policy/v1:poddisruptionbudgets/b", show: [status]}
    - {get: "v1:pods/a"}
  a-budget-has-one-bound:
    - {post: "policy/v1:poddisruptionbudgets", body: {metadata: {name: b}, spec: {minAvailable: 1, maxUnavailable: 1}}, show: *causes}
    - {post: "policy/v1:poddisruptionbudgets", body: {metadata: {name: b}, spec: {minAvailable: 101%}}}
  templates-follow-the-pod-rules:
    - {post: "v1:podtemplates", body: {metadata: {name: a}, template: *pod}, show: [template]}
    - {post: "v1:podtemplates", body: {metadata: {name: b}, template: {}}}
    - {post: "v1:podtemplates", body: {metadata: {name: b}, template: {spec: {containers: [*app], dnsPolicy: None}}}}
    - {post: "v1:replicationcontrollers", body: {metadata: {name: a}, spec: {template: *pod}}, show: [metadata.labels, spec.selector, spec.replicas]}
    - {post: "v1:replicationcontrollers", body: {metadata: {name: b}, spec: {}}}
    - {merge: "v1:replicationcontrollers/a/status", body: {status: {readyReplicas: 1}}}
