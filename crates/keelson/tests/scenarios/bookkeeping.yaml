# Managed fields, reviews and discovery at their edges.
shared: [&managers [metadata.managedFields.manager], &status [status]]
cases:
  one-group-of-events-drops-the-managers-of-the-other:
    - post: "v1:events?fieldManager=old"
      setup: true
      body: {metadata: {name: e}, involvedObject: {namespace: $NS, name: p}, message: m}
    - {merge: "events.k8s.io/v1:events/e?fieldManager=new", body: {metadata: {labels: {a: b}}}, show: *managers}
    - {merge: "v1:events/e?fieldManager=old", body: {metadata: {labels: {c: d}}}, show: *managers}
  an-event-of-the-other-group-is-read-and-then-refused:
    - {post: "events.k8s.io/v1:events", body: {apiVersion: v1, kind: Event, metadata: {name: e}, note: n1}}
  a-keyless-item-in-an-ignored-status-ends-the-tracking:
    - post: /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas?dryRun=All
      show: *managers
      body: {metadata: {name: keyless}, spec: {priorityLevelConfiguration: {name: exempt}}, status: {conditions: [{reason: r}]}}
  a-review-leaves-out-the-requirements-that-it-cannot-use:
    - post: /apis/authorization.k8s.io/v1/subjectaccessreviews
      show: *status
      body:
        spec:
          user: alice
          resourceAttributes:
            verb: list
            resource: pods
            labelSelector: {requirements: [{key: a, operator: Exists}, {key: b, operator: Near}]}
            fieldSelector: {requirements: [{key: a, operator: In, values: [b, c]}]}
    - {post: "authorization.k8s.io/v1:localsubjectaccessreviews", body: {metadata: {name: named}, spec: {user: alice, resourceAttributes: {namespace: $NS}}}, show: reason}
  discovery-hides-a-stored-version-that-is-not-served:
    - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions
      setup: true
      body:
        metadata: {name: pools.hidden.example.com}
        spec:
          group: hidden.example.com
          scope: Cluster
          names: {plural: pools, kind: Pool}
          versions:
            - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
            - {name: v2, served: false, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {get: /apis/hidden.example.com/v1, until: 200}
  openapi-describes-the-paths-that-are-no-resources:
    - {get: /openapi/v3/openid/v1/jwks, until: 200, show: [paths./openid/v1/jwks/.get.operationId]}
    - {get: /openapi/v3/apis/apps, until: 200, show: [paths./apis/apps/.get.operationId]}
  an-added-range-is-checked-even-if-the-first-changes:
    - {post: /apis/networking.k8s.io/v1/servicecidrs, setup: true, body: {metadata: {name: grows}, spec: {cidrs: [192.0.2.0/24]}}}
    - {merge: /apis/networking.k8s.io/v1/servicecidrs/grows, body: {spec: {cidrs: [203.0.113.0/24, "2001:y::/112"]}}}
