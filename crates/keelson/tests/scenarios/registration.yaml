# The rules of admissionregistration.k8s.io and apiregistration.k8s.io. Valid objects are dry runs, so that none acts.
cases:
  webhooks:
    - {post: &mutating "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations?dryRun=All", body: &valid {metadata: {name: a}, webhooks: [&hook {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: a}}}]}, show: [webhooks]}
    - {post: &validating "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations?dryRun=All", body: *valid, show: [webhooks]}
    - {post: *mutating, body: {metadata: {name: b}, webhooks: [{name: short, clientConfig: {url: "http://127.0.0.1/a?b"}}]}}
    - {post: *mutating, body: {metadata: {name: c}, webhooks: [*hook, *hook]}}
    - {post: *validating, body: {metadata: {name: b}, webhooks: [{<<: *hook, rules: [{operations: ["*", CREATE], resources: ["pods/*", pods/log]}]}]}}
    - {post: *validating, body: {metadata: {name: c}, webhooks: [{<<: *hook, matchConditions: [{name: a, expression: request.name}, {name: a, expression: "params.a"}]}]}}
  policies:
    - {post: &policies "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies?dryRun=All", body: {metadata: {name: a}, spec: {matchConstraints: &pods {resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}, variables: [{name: v, expression: "1"}], validations: [{expression: variables.v > 0}]}}, show: [spec]}
    - {post: *policies, body: {metadata: {name: b}, spec: {paramKind: {}}}}
    - {post: *policies, body: {metadata: {name: c}, spec: {matchConstraints: *pods, validations: [{expression: "1", messageExpression: "authorizer.path('/').check('get').reason()"}], auditAnnotations: [{key: k, valueExpression: "1"}]}}}
  bindings:
    - {post: &bindings "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings?dryRun=All", body: {metadata: {name: a}, spec: {policyName: a, validationActions: [Deny], matchResources: {}}}, show: [spec]}
    - {post: *bindings, body: {metadata: {name: b}, spec: {paramRef: {}}}}
    - {post: *bindings, body: {metadata: {name: c}, spec: {policyName: a, validationActions: [Deny, Warn]}}}
  api-services:
    - {post: &apis "/apis/apiregistration.k8s.io/v1/apiservices?dryRun=All", body: {metadata: {name: v1.example.com}, spec: &local {group: example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}, show: [status]}
    - {post: *apis, body: {metadata: {name: other}, spec: *local}}
    - {post: *apis, body: {metadata: {name: v1.example.com}, spec: {<<: *local, versionPriority: 0, insecureSkipTLSVerify: true}}}
