# Validating policies, and webhooks that cannot be reached. Each acts only in the namespace of its case.
shared:
  - &policies /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies
  - &bindings /apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings
  - &here {matchLabels: {kubernetes.io/metadata.name: $NS}}
  - &rules [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  - &constraints {namespaceSelector: *here, resourceRules: *rules}
  - &maps "v1:configmaps?dryRun=All"
  - &name [metadata.name]
cases:
  a-bound-policy-denies-with-its-message:
    - post: *policies
      setup: true
      body:
        metadata: {name: $NS}
        spec:
          matchConstraints: *constraints
          matchConditions: [{name: unspared, expression: "object.metadata.name != 'spared'"}]
          variables: [{name: keys, expression: size(object.data)}]
          validations: [{expression: variables.keys < 2, reason: Forbidden, messageExpression: "string(variables.keys) + ' keys'"}]
    - {post: *bindings, setup: true, body: {metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}}
    - {post: *maps, body: {metadata: {name: two}, data: {a: "", b: ""}}, until: 403}
    - {post: *maps, body: {metadata: {name: one}, data: {a: ""}}, show: *name}
    - {post: *maps, body: {metadata: {name: none}}}
    - {post: *maps, body: {metadata: {name: spared}}, show: *name}
  an-unreachable-webhook-fails-closed-until-it-is-deleted:
    - post: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations
      setup: true
      body:
        metadata: {name: $NS}
        webhooks:
          - &hook
            name: closed.example.com
            sideEffects: None
            admissionReviewVersions: [v1]
            clientConfig: {service: {namespace: $NS, name: absent}}
            rules: *rules
            namespaceSelector: *here
            objectSelector: {matchLabels: {fail: closed}}
          - {<<: *hook, name: open.example.com, failurePolicy: Ignore, objectSelector: {}}
    - {post: *maps, body: &closed {metadata: {name: a, labels: {fail: closed}}}, until: 500, show: [reason]}
    - {post: *maps, body: {metadata: {name: a}}, show: *name}
    - {delete: /apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/$NS, setup: true}
    - {post: *maps, body: *closed, until: 201, show: *name}
