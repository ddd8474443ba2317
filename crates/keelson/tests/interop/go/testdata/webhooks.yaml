---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: greetings}
webhooks:
  - name: mutate.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: operator, path: /mutate-example-com-v1-greeting}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: greetings}
webhooks:
  - name: validate.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: default, name: operator, path: /validate-example-com-v1-greeting}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [greetings], operations: [CREATE, UPDATE]}]
