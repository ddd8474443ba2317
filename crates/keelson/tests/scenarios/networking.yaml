# The rules of networking.k8s.io and discovery.k8s.io.
cases:
  ingresses:
    - {post: "networking.k8s.io/v1:ingresses", body: {metadata: {name: a, annotations: {kubernetes.io/ingress.class: x}}, spec: {defaultBackend: &web {service: {name: web, port: {number: 80}}}}}, show: [metadata.generation, spec]}
    - {merge: "networking.k8s.io/v1:ingresses/a/status", body: {status: {loadBalancer: {ingress: [{hostname: 192.0.2.1}]}}}}
    - {merge: "networking.k8s.io/v1:ingresses/a", body: {spec: {rules: [{host: "a.*.b", http: {paths: [{path: a//b, pathType: Exact, backend: *web}, {backend: {}}]}}]}}}
  ingress-classes:
    - {post: &classes /apis/networking.k8s.io/v1/ingressclasses, body: {metadata: {name: a}, spec: {controller: example.com/a, parameters: {kind: K, name: p}}}, show: [spec]}
    - {merge: /apis/networking.k8s.io/v1/ingressclasses/a, body: {spec: {controller: example.com/b}}}
    - {post: *classes, body: {metadata: {name: b}, spec: {controller: plain, parameters: {kind: K, name: p, scope: Namespace}}}}
  network-policies:
    - {post: &policies "networking.k8s.io/v1:networkpolicies", body: {metadata: {name: a}, spec: {egress: [{ports: [{port: 53}], to: [{ipBlock: {cidr: 10.0.0.1/8}}]}]}}, show: [spec]}
    - {post: *policies, body: {metadata: {name: b}, spec: {ingress: [{ports: [{port: http, endPort: 90}], from: [{}]}]}}}
    - {merge: "networking.k8s.io/v1:networkpolicies/a", body: {spec: {egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [11.0.0.0/16]}}]}]}}}
  addresses:
    - {post: &addresses /apis/networking.k8s.io/v1/ipaddresses, body: {metadata: {name: 192.0.2.7}, spec: &held {parentRef: {resource: things, name: a}}}, show: [spec]}
    - {post: *addresses, body: {metadata: {name: "2001:db8:0::1"}, spec: *held}}
    - {post: *addresses, body: {metadata: {name: 192.0.2.8}}}
  ranges:
    - {post: &ranges /apis/networking.k8s.io/v1/servicecidrs, body: {metadata: {name: a}, spec: {cidrs: [192.0.2.0/24]}}, show: [spec]}
    - {merge: /apis/networking.k8s.io/v1/servicecidrs/a, body: {spec: {cidrs: [192.0.2.0/24, "2001:db8::/64"]}}, show: [spec]}
    - {merge: /apis/networking.k8s.io/v1/servicecidrs/a, body: {spec: {cidrs: [192.0.2.0/24]}}}
    - {post: *ranges, body: {metadata: {name: b}, spec: {cidrs: [192.0.2.1/24, 198.51.100.0/24]}}}
  slices:
    - {post: &slices "discovery.k8s.io/v1:endpointslices", body: {metadata: {name: a}, addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [192.0.2.1], deprecatedTopology: {a: b}}]}, show: [ports, endpoints]}
    - {merge: "discovery.k8s.io/v1:endpointslices/a", body: {metadata: {labels: {a: b}}}, show: [metadata.generation]}
    - {post: *slices, body: {metadata: {name: b}, addressType: IPv6, ports: [{}, {}], endpoints: [{addresses: [192.0.2.1]}, {}]}}
    - {post: *slices, body: {metadata: {name: c}, addressType: FQDN, endpoints: [{addresses: [short]}]}}
    - {post: *slices, body: {metadata: {name: d}, addressType: IPv6, endpoints: [{addresses: ["2001:DB8::1", "::ffff:192.0.2.1", "02001:db8::1", "FE80::1", x]}]}}
