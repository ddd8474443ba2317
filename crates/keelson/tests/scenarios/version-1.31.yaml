# What 1.31 serves, drops and allows.
flags: [--emulated-version=1.31]
shared:
  - &container {name: c, image: i}
  - &template {spec: {restartPolicy: Never, containers: [*container]}}
cases:
  addresses:
    - {post: "v1:services", body: {metadata: {name: a}, spec: {clusterIP: 10.96.0.20, ports: &ports [{port: 80}]}}, show: [spec.clusterIPs]}
    - {post: "v1:services", body: {metadata: {name: b}, spec: {clusterIP: 10.96.0.20, ports: *ports}}}
    - {post: "v1:services", body: {metadata: {name: c}, spec: {clusterIP: 192.0.2.7, ports: *ports}}}
    - {delete: "v1:services/a", show: [kind]}
    - {post: "v1:services", body: {metadata: {name: b}, spec: {clusterIP: 10.96.0.20, ports: *ports}}, show: [spec.clusterIPs]}
  discovery:
    - {get: /version, show: [minor, emulationMinor, minCompatibilityMinor]}
    - {get: /apis, show: [groups.versions.groupVersion]}
    - {get: /apis/networking.k8s.io/v1, show: [resources.name]}
    - {get: /apis/storage.k8s.io/v1, show: [resources.name]}
    - {get: /api/v1, show: [resources.name]}
    - {get: /api, accept: "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList", show: [apiVersion]}
  fields:
    - post: "v1:pods"
      body:
        metadata: {name: a}
        spec:
          hostUsers: false
          resourceClaims: [{name: r, resourceClaimName: r}]
          securityContext: {supplementalGroupsPolicy: Strict}
          containers: [{<<: *container, securityContext: {procMount: Unmasked}, resources: {claims: [{name: r}]}}]
      show: [spec.hostUsers, spec.resourceClaims, spec.securityContext, spec.containers.securityContext, spec.containers.resources]
    - merge: "v1:pods/a/status"
      body: {status: {containerStatuses: [{name: c, resources: {requests: {cpu: 1}}, user: {linux: {uid: 1, gid: 1}}}]}}
      show: [status.containerStatuses]
    - {post: "batch/v1:jobs", body: {metadata: {name: a}, spec: {managedBy: example.com/a, template: *template}}, show: [spec.managedBy]}
    - post: "v1:persistentvolumeclaims"
      body: {metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], volumeAttributesClassName: fast, resources: {requests: {storage: 2}}}}
      show: [spec]
    - {merge: "v1:persistentvolumeclaims/a/status", body: {status: {phase: Bound, allocatedResources: {storage: 2}}}, show: [status]}
    - {merge: "v1:persistentvolumeclaims/a", body: {spec: {resources: {requests: {storage: 1}}}}}
  nodes-read-all-pods:
    - {get: "v1:pods", as: node1, show: [kind]}
  roles:
    - {get: "/apis/rbac.authorization.k8s.io/v1/clusterroles", show: [items.metadata.name]}
    - {get: "/apis/rbac.authorization.k8s.io/v1/clusterroles/system:node", show: [rules]}
  streaming-lists:
    - {get: "v1:pods?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"}
