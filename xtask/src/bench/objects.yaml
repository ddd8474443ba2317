# What the benchmark writes. NUMBER, NODE and ROUND are filled in.
shared:
  - &labels {app: web, tier: front, release: stable, shard: s-NODE}
  - &probe {httpGet: {path: /healthz, port: http}, initialDelaySeconds: 5}
  - &containers
    - name: web
      image: example.com/web:ROUND
      args: [--listen=:8080, --log-level=info, --settings=/etc/web/settings.yaml]
      ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
      env:
        - {name: MODE, value: production}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: PASSWORD, valueFrom: {secretKeyRef: {name: web, key: password}}}
      resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}}
      livenessProbe: *probe
      readinessProbe: *probe
      volumeMounts: [{name: settings, mountPath: /etc/web}]
      securityContext: {runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    - name: logs
      image: example.com/logs:2
      resources: {requests: {cpu: 10m, memory: 16Mi}}
  - &volumes [{name: settings, configMap: {name: web}}]

binding:
  metadata: {name: bench}
  subjects: [{kind: User, name: alice}]
  roleRef: {kind: ClusterRole, name: cluster-admin}
account: {metadata: {name: default}}
pod:
  metadata: {name: web-NUMBER, labels: *labels, annotations: {example.com/owner: shop}}
  spec: {nodeName: node-NODE, containers: *containers, volumes: *volumes}
deployment:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web-NUMBER, labels: *labels}
  spec:
    replicas: 3
    selector: {matchLabels: {app: web}}
    template: {metadata: {labels: *labels}, spec: {containers: *containers, volumes: *volumes}}
lease:
  metadata: {name: lease-NUMBER, resourceVersion: ""}
  spec: {holderIdentity: holder-NUMBER, leaseDurationSeconds: 40, renewTime: "2025-01-01T00:00:00.ROUNDZ"}
definition:
  metadata: {name: queues.example.com}
  spec:
    group: example.com
    scope: Cluster
    names: {plural: queues, kind: Queue}
    versions:
      - name: v1
        served: true
        storage: true
        schema:
          openAPIV3Schema:
            type: object
            properties:
              spec:
                type: object
                x-kubernetes-validations: [{rule: self.least <= self.most}]
                properties:
                  least: {type: integer, default: 1}
                  most: {type: integer, maximum: 100}
                  topics:
                    type: array
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys: [name]
                    items:
                      type: object
                      required: [name]
                      properties:
                        name: {type: string, pattern: "^[a-z]+$"}
                        order: {type: string, enum: [Fifo, Any], default: Fifo}
queue:
  apiVersion: example.com/v1
  kind: Queue
  metadata: {name: queue-NUMBER, labels: *labels}
  spec: {most: 10, topics: [{name: orders}, {name: refunds}, {name: mail, order: Any}]}
