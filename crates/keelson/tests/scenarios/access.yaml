# The rules of rbac.authorization.k8s.io and certificates.k8s.io.
shared:
  - &request LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlISk1IRUNBUUF3RHpFTk1Bc0dBMVVFQXd3RWRHVnpkREJaTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSApBMElBQkEvc3dSZTcvRy93VFV3YktiU1k3OXJHNVlOMXZzYUk0V1h0UkJMT09LYUltRmMyUFRkWWd5aUQ2YkcrCitaUGgxclpTRUpGV3Vlbm02QmpmbFFPTk5iMmdBREFLQmdncWhrak9QUVFEQWdOSUFEQkZBaUJ1c1lYV3E2YmIKUmdGQXk1SlBqSDFFRHU0eGxqTHc3VUJnMHNoQy9GWkhXZ0loQU1IUHRBOFN2RzFHc3ErUU81ZzVRb28wU1d2VwpQNEY0SVkvYUpLeHQwMFJ2Ci0tLS0tRU5EIENFUlRJRklDQVRFIFJFUVVFU1QtLS0tLQo=
cases:
  roles:
    - {post: &roles "rbac.authorization.k8s.io/v1:roles", body: {metadata: {name: "a:b"}, rules: [{verbs: [get], apiGroups: [""], resources: [pods]}]}, show: [rules]}
    - {post: *roles, body: {metadata: {name: b}, rules: [{}]}}
    - {post: *roles, body: {metadata: {name: c}, rules: &urls [{verbs: [get], nonResourceURLs: [/healthz]}]}}
    - {post: &cluster-roles /apis/rbac.authorization.k8s.io/v1/clusterroles, body: {metadata: {name: a}, rules: *urls}, show: [rules]}
    - {post: *cluster-roles, body: {metadata: {name: b}, aggregationRule: {}}}
    - {post: *cluster-roles, body: {metadata: {name: c}, rules: [{verbs: [get], nonResourceURLs: [/a], resources: [pods]}]}}
  bindings:
    - {post: &bindings "rbac.authorization.k8s.io/v1:rolebindings", body: &local {metadata: {name: a}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}, {kind: ServiceAccount, name: s}]}, show: [roleRef, subjects]}
    - {merge: "rbac.authorization.k8s.io/v1:rolebindings/a", body: {roleRef: {name: other}}}
    - {post: *bindings, body: {metadata: {name: b}, subjects: [{kind: Odd}]}}
    - {post: &cluster-bindings /apis/rbac.authorization.k8s.io/v1/clusterrolebindings, body: *local}
    - {post: *cluster-bindings, body: {metadata: {name: a}, roleRef: {kind: ClusterRole, name: r}}, show: [roleRef]}
  signing-requests:
    - {post: &requests /apis/certificates.k8s.io/v1/certificatesigningrequests, body: {metadata: {name: a}, spec: {request: *request, signerName: example.com/a, usages: [any], username: forged}}, show: [spec.username]}
    - {merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/a/status, body: &approved {status: {conditions: [{type: Approved, status: "True"}]}}}
    - {merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/a/approval, body: *approved, show: [status]}
    - {merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/a/approval, body: {status: {conditions: [{type: Denied, status: "True"}]}}}
    - {merge: /apis/certificates.k8s.io/v1/certificatesigningrequests/a/status, body: {status: {certificate: eA==}}}
    - {post: *requests, body: {metadata: {name: b}, spec: {request: *request, signerName: plain, usages: [any, any], expirationSeconds: 5}}}
    - {post: *requests, body: {metadata: {name: c}, spec: {request: eA==, signerName: example.com/a, usages: [any]}}}
