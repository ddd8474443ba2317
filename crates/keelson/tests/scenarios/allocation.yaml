# The addresses and node ports of Services.
shared:
  - &given [spec.clusterIPs, spec.ipFamilies, spec.ipFamilyPolicy, spec.ports.nodePort, spec.healthCheckNodePort]
cases:
  an-address-is-exclusive-until-released:
    - {post: "v1:services", body: {metadata: {name: a}, spec: &fixed {clusterIP: 10.96.0.10, ports: [{port: 80}]}}, show: *given}
    - {get: /apis/networking.k8s.io/v1/ipaddresses/10.96.0.10, show: [spec]}
    - {post: "v1:services", body: {metadata: {name: b}, spec: *fixed}}
    - {delete: "v1:services/a", setup: true}
    - {post: "v1:services", body: {metadata: {name: b}, spec: *fixed}, show: *given}
    - {post: "v1:services", body: {metadata: {name: c}, spec: {clusterIP: 10.200.0.1, ports: [{port: 80}]}}}
  a-refused-write-holds-nothing:
    - {post: "v1:services", body: {metadata: {name: a}, spec: {<<: &both {type: NodePort, clusterIP: 10.96.0.11, ports: [{port: 80, nodePort: 30011}]}, sessionAffinity: Odd}}}
    - {post: "v1:services?dryRun=All", body: {metadata: {name: a}, spec: *both}, show: *given}
    - {post: "v1:services", body: {metadata: {name: a}, spec: *both}, show: *given}
    - {post: "v1:services", body: {metadata: {name: b}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30011}]}}}
  an-update-keeps-what-was-drawn:
    - {post: "v1:services", body: &local {metadata: {name: a}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}}, show: [metadata.resourceVersion]}
    - {put: "v1:services/a", body: *local, show: [metadata.resourceVersion]}
    - {get: "v1:services/a", show: *given}
    - {merge: "v1:services/a", body: {spec: {type: ExternalName, externalName: example.com}}, show: *given}
  a-single-stack-cluster-has-one-family:
    - {post: "v1:services", body: {metadata: {name: a}, spec: {ipFamilyPolicy: PreferDualStack, ports: [{port: 80}]}}, show: *given}
    - {post: "v1:services", body: {metadata: {name: b}, spec: {ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}}}
    - {post: "v1:services", body: {metadata: {name: c}, spec: {clusterIP: None}}, show: *given}
  the-default-objects-are-there:
    - {get: /api/v1/namespaces/default/services/kubernetes, show: [metadata.labels, spec.clusterIP, spec.ports.port]}
    - {get: /api/v1/namespaces/default/endpoints/kubernetes, until: 200, show: [subsets.addresses]}
    - {get: /apis/networking.k8s.io/v1/servicecidrs/kubernetes, show: [spec]}
    - {get: /apis/scheduling.k8s.io/v1/priorityclasses, show: [items.metadata.name, items.value]}
