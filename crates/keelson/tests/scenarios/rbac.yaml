# Roles, the limits on granting them, reviews and tokens.
shared:
  - &alice [{kind: User, name: alice}]
  - &read {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  - &grant {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [create]}
cases:
  a-binding-grants-its-role-and-no-more:
    - {get: "v1:configmaps", as: alice}
    - {post: "rbac.authorization.k8s.io/v1:roles", body: {metadata: {name: r}, rules: [*read]}, setup: true}
    - post: "rbac.authorization.k8s.io/v1:rolebindings"
      body: {metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: *alice}
      setup: true
    - {get: "v1:configmaps", as: alice, until: 200}
    - {get: "v1:secrets", as: alice}
    - {get: "v1:configmaps", as: bob}
    - {get: /api/v1/configmaps, as: alice}
    - {delete: "rbac.authorization.k8s.io/v1:rolebindings/r", setup: true}
    - {get: "v1:configmaps", as: alice, until: 403}
  nobody-grants-what-they-lack:
    - {post: "rbac.authorization.k8s.io/v1:roles", body: {metadata: {name: r}, rules: [*read, *grant]}, setup: true}
    - post: "rbac.authorization.k8s.io/v1:rolebindings"
      body: {metadata: {name: r}, roleRef: {kind: Role, name: r}, subjects: *alice}
      setup: true
    - {post: "rbac.authorization.k8s.io/v1:roles", as: alice, until: 201, body: {metadata: {name: same}, rules: [*read]}}
    - post: "rbac.authorization.k8s.io/v1:roles"
      as: alice
      body: {metadata: {name: more}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
    - post: "rbac.authorization.k8s.io/v1:rolebindings"
      as: alice
      body: {metadata: {name: more}, roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: *alice}
  reviews-say-who-and-what:
    - {post: /apis/authentication.k8s.io/v1/selfsubjectreviews, as: bob, body: {}, show: [status]}
    - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: alice}}, show: [status]}
    - post: /apis/authorization.k8s.io/v1/subjectaccessreviews
      body: {spec: {user: "system:kube-scheduler", resourceAttributes: {verb: list, resource: pods}}}
      show: [status]
    - post: "authorization.k8s.io/v1:localsubjectaccessreviews"
      body: {spec: {user: alice, resourceAttributes: {namespace: other, verb: list, resource: pods}}}
    - {post: /apis/authorization.k8s.io/v1/subjectaccessreviews, body: {spec: {user: alice}}}
    - post: /apis/authorization.k8s.io/v1/subjectaccessreviews
      body:
        spec:
          user: alice
          resourceAttributes: {verb: list, labelSelector: {rawSelector: a/b/c}, fieldSelector: {rawSelector: a}}
      show: [status]
    - {post: /apis/authentication.k8s.io/v1/tokenreviews, body: {spec: {token: bob}, status: {error: sent}}, show: [status]}
    - post: /apis/authentication.k8s.io/v1/tokenreviews
      body: {spec: {token: wrong}, status: {authenticated: true, user: {username: sent}}}
      show: [status.authenticated, status.user]
  tokens-have-a-shortest-life:
    - {post: "v1:serviceaccounts/default/token", body: {spec: {}}, show: [spec]}
    - {post: "v1:serviceaccounts/default/token", body: {spec: {expirationSeconds: 599}}}
    - {post: "v1:serviceaccounts/missing/token", body: {spec: {}}}
