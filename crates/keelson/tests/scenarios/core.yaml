# The rules of the core group's kinds, apart from Pods and what makes them.
cases:
  services:
    - {post: "v1:services", body: {metadata: {name: a}, spec: {type: NodePort, sessionAffinity: ClientIP, clusterIP: 10.96.0.20, ports: [{port: 80, nodePort: 30020}]}}, show: [spec]}
    - {get: "v1:services/a", accept: Table, show: [columnDefinitions.name]}
    - {merge: "v1:services/a", body: {spec: {type: ClusterIP}}, show: [spec.ports, spec.externalTrafficPolicy]}
    - {merge: "v1:services/a", body: {spec: {clusterIP: 10.96.0.21}}}
    - {merge: "v1:services/a/status", body: {status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}}
    - {post: "v1:services", body: {metadata: {name: b}, spec: {ports: [{port: 0}, {name: x, port: 81, protocol: Odd}], externalIPs: [127.0.0.1]}}}
    - {post: "v1:services", body: {metadata: {name: c}, spec: {type: ExternalName, externalName: example.com., externalIPs: [192.0.2.010]}}, show: [spec.type]}
  endpoints:
    - {post: "v1:endpoints", body: {metadata: {name: a}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}, show: [subsets]}
    - {post: "v1:endpoints", body: {metadata: {name: b}, subsets: [{addresses: [{ip: 169.254.0.1}, {ip: x}]}, {ports: [{port: 1}, {port: 2}]}]}}
  events:
    - {post: "v1:events", body: {metadata: {name: a}, involvedObject: {kind: Pod, name: p, namespace: $NS}, message: m, count: 2}, show: [message]}
    - {get: "events.k8s.io/v1:events?fieldSelector=regarding.name=p", show: [items.note, items.deprecatedCount, items.regarding]}
    - {merge: "events.k8s.io/v1:events/a", body: {note: other}}
    - {post: "v1:events", body: {metadata: {name: b}, involvedObject: {kind: Node, name: node}}}
    - {post: "events.k8s.io/v1:events", body: {metadata: {name: c}, regarding: {namespace: $NS}, deprecatedCount: 1, series: {count: 1}}}
  nodes:
    - {post: /api/v1/nodes, body: {metadata: {name: a}, spec: {podCIDR: 10.1.0.0/24}, status: {capacity: {cpu: 100u}}}, show: [spec.podCIDRs, status.allocatable]}
    - {merge: /api/v1/nodes/a, body: {spec: {podCIDR: 10.2.0.0/24}}}
    - {merge: /api/v1/nodes/a/status, body: {status: {capacity: {pods: "1.5"}}}}
    - {post: /api/v1/nodes, body: {metadata: {name: b}, spec: {podCIDRs: [10.1.0.0/24, 10.2.0.0/24], taints: [{key: k}]}}}
  volumes:
    - {post: /api/v1/persistentvolumes, body: {metadata: {name: a}, spec: {<<: &sized {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce]}, hostPath: {path: /a}}}, show: [spec, status.phase]}
    - {merge: /api/v1/persistentvolumes/a, body: {spec: {volumeMode: Block}}}
    - {post: /api/v1/persistentvolumes, body: {metadata: {name: b}, spec: {<<: *sized, local: {path: /a/../b}, csi: {driver: d}}}}
    - {post: /api/v1/persistentvolumes, body: {metadata: {name: c}, spec: {accessModes: [ReadWriteOncePod, ReadOnlyMany], capacity: {storage: "0"}}}}
  claims:
    - {post: "v1:persistentvolumeclaims", body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1500m}}, dataSource: {kind: PersistentVolumeClaim, name: x}}}, show: [spec, status]}
    - {merge: "v1:persistentvolumeclaims/a", body: {spec: {storageClassName: late, volumeName: v}}, show: [spec.storageClassName]}
    - {merge: "v1:persistentvolumeclaims/a", body: {spec: {volumeName: w}}}
    - {post: "v1:persistentvolumeclaims", body: {metadata: {name: b}, spec: {volumeMode: Odd, dataSourceRef: {kind: Secret}}}}
  limit-ranges:
    - {post: "v1:limitranges", body: {metadata: {name: a}, spec: {limits: [{type: Container, max: {cpu: "2"}, min: {memory: 1Mi}}]}}, show: [spec]}
    - {post: "v1:limitranges", body: {metadata: {name: b}, spec: {limits: [{type: Pod, max: {cpu: "1"}, min: {cpu: "2"}, default: {cpu: "1"}}]}}}
    - {post: "v1:limitranges", body: {metadata: {name: c}, spec: {limits: [{type: PersistentVolumeClaim}, {type: Odd}]}}}
  quotas:
    - {post: "v1:resourcequotas", body: {metadata: {name: a}, spec: {hard: {requests.cpu: "2", limits.cpu: "1"}, scopes: [Terminating]}}, show: [spec]}
    - {merge: "v1:resourcequotas/a", body: {spec: {scopes: null}}}
    - {post: "v1:resourcequotas", body: {metadata: {name: b}, spec: {hard: {cpu: "-1"}, scopes: [BestEffort, NotBestEffort]}}}
  secrets:
    - {post: "v1:secrets", body: {metadata: {name: a}, type: kubernetes.io/tls, immutable: true, stringData: {tls.crt: x, tls.key: z}}, show: [data]}
    - {merge: "v1:secrets/a", body: {data: {more: eA==}}}
    - {post: "v1:secrets", body: {metadata: {name: b}, type: kubernetes.io/basic-auth}}
