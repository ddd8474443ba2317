# The admission plugins, with the optional ones that need no configuration.
flags:
  - --enable-admission-plugins=NodeRestriction,AlwaysPullImages,DenyServiceExternalIPs,ExtendedResourceToleration,LimitPodHardAntiAffinityTopology,OwnerReferencesPermissionEnforcement,PodNodeSelector,PodTolerationRestriction
  - --default-not-ready-toleration-seconds=7
shared:
  - &pods "v1:pods?dryRun=All"
  - &ns /api/v1/namespaces/$NS
  - &p {name: p}
  - &name [metadata.name]
  - &one [{name: c, image: i}]
  - &plain {metadata: *p, spec: {containers: *one}}
  - &wild
    metadata: {name: p, annotations: {container.apparmor.security.beta.kubernetes.io/c: unconfined}}
    spec:
      hostIPC: true
      hostPID: true
      securityContext: {runAsUser: 0, seLinuxOptions: {type: a, role: r}, seccompProfile: {type: Unconfined}, sysctls: [{name: net.ipv4.tcp_rmem, value: "1"}, {name: a.b, value: "1"}]}
      volumes: [{name: h, hostPath: {path: /h}}, {name: m, nfs: {server: s, path: /n}}]
      initContainers: [{name: z, image: i, ports: [{containerPort: 1, hostPort: 90}], securityContext: {privileged: true, seLinuxOptions: {type: b}, capabilities: {add: [NET_RAW, CHOWN]}}}]
      containers:
        - {name: c, image: i, ports: [{containerPort: 1, hostPort: 100}], livenessProbe: {tcpSocket: {host: 127.0.0.2, port: 1}}, securityContext: {runAsNonRoot: false}}
        - {name: b, image: i, lifecycle: {postStart: {httpGet: {host: 127.0.0.1, port: 1}}}, securityContext: {appArmorProfile: {type: Unconfined}, capabilities: {add: [BPF]}}}
cases:
  pod-defaults:
    - {post: *pods, body: {metadata: *p, spec: {containers: [{name: c, image: "i:1", resources: {limits: {example.com/gpu: 1, cpu: 1}}}]}}, show: [spec.tolerations, spec.containers.imagePullPolicy, spec.priority, spec.serviceAccountName, spec.volumes.projected]}
    - {post: *pods, body: {metadata: *p, spec: {containers: *one, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}}}
    - {post: *pods, body: {metadata: *p, spec: {containers: *one, priority: 3}}}
  external-ips:
    - {post: "v1:services", body: {metadata: *p, spec: {ports: [{port: 1}], externalIPs: [192.0.2.1]}}}
  namespace-selects-nodes:
    - {merge: *ns, body: {metadata: {annotations: {scheduler.alpha.kubernetes.io/node-selector: "a=b, c=d"}}}, setup: true}
    - {post: *pods, body: {metadata: *p, spec: {containers: *one, nodeSelector: {a: x}}}, until: 403}
    - {post: *pods, body: *plain, show: [spec.nodeSelector]}
  namespace-limits-tolerations:
    - merge: *ns
      setup: true
      body:
        metadata:
          annotations:
            scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key":"a","operator":"Exists"}]'
            scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key":"a","operator":"Exists"},{"operator":"Exists","effect":"NoExecute","tolerationSeconds":300}]'
    - {post: *pods, body: {metadata: *p, spec: {containers: *one, tolerations: [{key: b, operator: Exists}]}}, until: 500}
    - {post: *pods, body: {metadata: *p, spec: {containers: *one, tolerations: [{key: a, operator: Equal, value: v}]}}, show: [spec.tolerations]}
  limit-ranges:
    - {post: "v1:limitranges", body: {metadata: *p, spec: {limits: [{type: Container, default: {cpu: 1}, maxLimitRequestRatio: {cpu: 2}}, {type: Pod, min: {cpu: 600m}}]}}, setup: true}
    - {post: *pods, body: {metadata: *p, spec: {containers: [{name: c, image: i, resources: {requests: {cpu: 300m}}}]}}, until: 403}
    - {post: *pods, body: *plain, show: [metadata.annotations, spec.containers.resources]}
  owners:
    - {post: "rbac.authorization.k8s.io/v1:roles", body: {metadata: *p, rules: [{verbs: [create, patch], apiGroups: [""], resources: [configmaps]}]}, setup: true}
    - {post: "rbac.authorization.k8s.io/v1:rolebindings", body: {metadata: *p, roleRef: {kind: Role, name: p}, subjects: [{kind: User, name: alice}]}, setup: true}
    - {post: "v1:configmaps", as: alice, body: {metadata: *p}, until: 201, show: *name}
    - {merge: "v1:configmaps/p", as: alice, body: {metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: o, uid: u}]}}}
    - {post: "v1:configmaps", as: alice, body: {metadata: {name: q, ownerReferences: [{apiVersion: v1, kind: Pod, name: o, uid: u, blockOwnerDeletion: true}]}}}
    - {post: "v1:configmaps", as: alice, body: {metadata: {name: q, ownerReferences: [{apiVersion: v1, kind: Odd, name: o, uid: u, blockOwnerDeletion: true}]}}}
  baseline:
    - {post: "v1:pods", body: &host {metadata: {name: a}, spec: {containers: *one, hostPID: true}}, setup: true}
    - {post: "v1:pods", body: {metadata: {name: b}, spec: {containers: *one, hostIPC: true}}, setup: true}
    - {merge: *ns, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}}, show: *name}
    - {post: *pods, body: *wild, until: 403}
  restricted:
    - {merge: *ns, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}, setup: true}
    - {post: *pods, body: *wild, until: 403}
    - {post: "v1:podtemplates", body: {metadata: *p, template: *host}, show: *name}
    - {merge: *ns, body: {metadata: {labels: {pod-security.kubernetes.io/warn: x, pod-security.kubernetes.io/audit-version: v1.01}}}}
  restricted-long-ago:
    - {merge: *ns, body: {metadata: {labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/enforce-version: v1.7}}}, setup: true}
    - {post: *pods, body: *wild, until: 403}
  quota:
    - {post: "v1:resourcequotas", body: {metadata: *p, spec: {hard: &hard {limits.cpu: 2, memory: 1Gi, gpu.deviceclass.resource.k8s.io/devices: 3}}}, setup: true}
    - {merge: "v1:resourcequotas/p/status", body: {status: {hard: *hard, used: {limits.cpu: 0, memory: 0, gpu.deviceclass.resource.k8s.io/devices: 0}}}, setup: true}
    - {post: *pods, body: *plain, until: 403}
    - {post: "v1:pods", body: {metadata: *p, spec: {containers: [{name: c, image: i, resources: {limits: {cpu: 1, memory: 100Mi}}}]}}, show: *name}
    - {post: &claims "resource.k8s.io/v1:resourceclaims", body: {metadata: *p, spec: {devices: {requests: [{name: r, exactly: {deviceClassName: gpu, allocationMode: All}}]}}}}
    - {strategic: "v1:pods/p/resize", body: {spec: {containers: [{name: c, resources: {limits: {cpu: 3}, requests: {cpu: 3}}}]}}}
    - {get: "v1:resourcequotas/p", show: [status.used]}
  admin-access:
    - {post: *claims, body: &admin {metadata: *p, spec: &admin-spec {devices: {requests: [{name: r, exactly: {deviceClassName: gpu, adminAccess: true}}]}}}}
    - {post: "resource.k8s.io/v1:resourceclaimtemplates", body: {metadata: *p, spec: {spec: *admin-spec}}}
    - {merge: *ns, body: {metadata: {labels: {resource.kubernetes.io/admin-access: "true"}}}, setup: true}
    - {post: *claims, body: *admin, show: *name}
  kubelet:
    - {post: /api/v1/nodes, as: node1, body: {metadata: {name: node1, labels: {k8s.io/a: b, node.kubernetes.io/a: b}}}}
    - {post: /api/v1/nodes, as: node1, body: {metadata: {name: node1}}, show: [spec.taints]}
    - {merge: /api/v1/nodes/node1, as: node1, body: {spec: {taints: null}}}
    - {post: "v1:pods", as: node1, body: *plain}
    - post: "v1:pods"
      as: node1
      until: 403
      body:
        metadata: {name: m, annotations: {kubernetes.io/config.mirror: h}, ownerReferences: [{apiVersion: v1, kind: Node, name: node1, uid: u}]}
        spec: {containers: *one, nodeName: node1}
    - {post: "v1:pods/absent/eviction", as: node1, body: {apiVersion: policy/v1, kind: Eviction, metadata: {name: absent}}}
