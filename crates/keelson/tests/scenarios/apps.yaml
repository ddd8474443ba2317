# The kinds of the apps group.
shared:
  - &causes [details.causes.field, details.causes.reason]
  - &app {name: app, image: "app:1"}
  - &pods {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [*app]}}}
cases:
  deployment:
    - {post: "apps/v1:deployments", body: {metadata: {name: a}, spec: *pods}, show: [spec]}
    - {merge: "apps/v1:deployments/a", body: {metadata: {annotations: {a: b}}}, show: [metadata.generation]}
    - {merge: "apps/v1:deployments/a", body: {spec: {strategy: {type: Recreate}}}}
    - {merge: "apps/v1:deployments/a", body: {spec: {selector: {matchLabels: {app: db}}}}, show: *causes}
  replica-set:
    - {post: "apps/v1:replicasets", body: {metadata: {name: a.b}, spec: *pods}, show: [spec.replicas]}
    - {merge: "apps/v1:replicasets/a.b", body: {spec: {template: {spec: {restartPolicy: Never}}}}}
    - {merge: "apps/v1:replicasets/a.b/status", body: {status: {replicas: 1, availableReplicas: 1}}}
  daemon-set:
    - {post: "apps/v1:daemonsets", body: {metadata: {name: a}, spec: *pods}, show: [metadata.annotations, spec.updateStrategy]}
    - {merge: "apps/v1:daemonsets/a", body: {spec: {template: {spec: {hostname: b}}}}, show: [metadata.annotations]}
    - {merge: "apps/v1:daemonsets/a", body: {spec: {updateStrategy: {rollingUpdate: {maxSurge: 1}}}}}
    - {merge: "apps/v1:daemonsets/a", body: {spec: {minReadySeconds: -1}}}
  stateful-set:
    - {post: "apps/v1:statefulsets", body: {metadata: {name: a}, spec: {<<: *pods, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}, show: [spec]}
    - {merge: "apps/v1:statefulsets/a", body: {spec: {replicas: 2}}, show: [spec.volumeClaimTemplates]}
    - {merge: "apps/v1:statefulsets/a", body: {spec: {serviceName: other}}}
    - {post: "apps/v1:statefulsets", body: {metadata: {name: a.b}, spec: *pods}}
  controller-revision:
    - {post: "apps/v1:controllerrevisions", body: {metadata: {name: a}, data: {a: 1}, revision: 1}, show: [data, revision]}
    - {merge: "apps/v1:controllerrevisions/a", body: {data: {a: 2}}, show: *causes}
    - {post: "apps/v1:controllerrevisions", body: {metadata: {name: b}, revision: -1}, show: *causes}
