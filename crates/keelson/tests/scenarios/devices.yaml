# The rules of resource.k8s.io.
cases:
  classes:
    - {post: &classes /apis/resource.k8s.io/v1/deviceclasses, body: {metadata: {name: a}, spec: {extendedResourceName: example.com/a, selectors: [{cel: {expression: 'device.attributes["example.com"].fast'}}]}}, show: [spec]}
    - {post: *classes, body: {metadata: {name: b}, spec: {selectors: [{cel: {expression: device.driver}}, {cel: {expression: device.odd}}]}}}
    - {post: *classes, body: {metadata: {name: c}, spec: {config: [{}, {opaque: {driver: d, parameters: [1]}}]}}}
  claims:
    - {post: &claims "resource.k8s.io/v1:resourceclaims", body: {metadata: {name: a}, spec: &one {devices: {requests: [{name: r, exactly: {deviceClassName: a, tolerations: [{key: k}]}}]}}}, show: [spec]}
    - {merge: "resource.k8s.io/v1:resourceclaims/a/status", body: {status: {reservedFor: [{resource: pods, name: p, uid: u}]}}}
    - {merge: "resource.k8s.io/v1:resourceclaims/a/status", body: {status: {allocation: {devices: {results: [{request: x, driver: d, pool: p, device: e}]}}}}}
    - {post: *claims, body: {metadata: {name: b}, spec: {devices: {requests: [{name: r}], constraints: [{matchAttribute: plain}]}}}}
    - {post: &templates "resource.k8s.io/v1:resourceclaimtemplates", body: {metadata: {name: a}, spec: {spec: *one}}, show: [spec.spec]}
    - {post: *templates, body: {metadata: {name: c}, spec: {spec: {devices: {config: [{requests: [absent]}]}}}}}
    - {post: *templates, body: {metadata: {name: b}, spec: {metadata: {name: x}, spec: *one}}}
  slices:
    - {post: &slices /apis/resource.k8s.io/v1/resourceslices, body: {metadata: {name: a}, spec: {driver: d, pool: &pool {name: a/b, resourceSliceCount: 1}, nodeName: a, devices: [{name: e, allNodes: true}]}}, show: [spec]}
    - {get: "/apis/resource.k8s.io/v1/resourceslices?fieldSelector=spec.nodeName=a", show: [items.metadata.name]}
    - {merge: /apis/resource.k8s.io/v1/resourceslices/a, body: {spec: {driver: other, allNodes: true}}}
    - {post: *slices, body: {metadata: {name: b}, spec: {driver: d, pool: *pool, devices: [{name: e, attributes: {v: {version: "1.2"}}}]}}}
