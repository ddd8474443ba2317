# An object of every stored kind, after its collection; a colon stands for the namespace. $NAME is the object's name
# unless it states its metadata, and $N a digit that differs between the two writers.
- [v1/namespaces, {}]
- [v1/nodes, {spec: {taints: [{key: k, effect: NoSchedule}]}, status: {capacity: {memory: 1.5Gi}}}]
- [v1/persistentvolumes, {spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /a}}}]
- ["v1:configmaps", {data: {text: "ü<>", empty: ""}, binaryData: {bytes: AP8A}}]
- ["v1:endpoints", {subsets: [{addresses: [{ip: 192.0.2.9}], ports: [{port: 80}]}]}]
- ["v1:events", {involvedObject: {namespace: default}, firstTimestamp: "2020-01-01T00:00:00Z"}]
- ["v1:limitranges", {spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Ti}}]}}]
- ["v1:persistentvolumeclaims", {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
- ["v1:serviceaccounts", {automountServiceAccountToken: false}]
- - v1:pods
  - spec: &pod
      serviceAccountName: $NAME
      containers: [{name: c, image: i, env: [{name: EMPTY, value: ""}], securityContext: {runAsUser: 0}, resources: {requests: {cpu: 0.01}}}]
- ["v1:podtemplates", {template: &template {metadata: {labels: {a: b}}, spec: *pod}}]
- ["v1:replicationcontrollers", {spec: {replicas: 0, template: *template}}]
- ["v1:resourcequotas", {spec: {hard: {count/nothing.example.com: 1}}}]
- ["v1:secrets", {data: {bytes: AP8A}}]
- ["v1:services", {spec: {type: NodePort, ports: [{port: 80, targetPort: http, nodePort: 3000$N}]}}]
- ["apps/v1:controllerrevisions", {revision: 1, data: {spec: {a: 1}}}]
- ["apps/v1:daemonsets", &workload {spec: {selector: {matchLabels: {a: b}}, template: *template}}]
- ["apps/v1:deployments", *workload]
- ["apps/v1:replicasets", *workload]
- ["apps/v1:statefulsets", *workload]
- ["autoscaling/v2:horizontalpodautoscalers", {spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}, behavior: {}}}]
- ["batch/v1:jobs", &job {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}]
- ["batch/v1:cronjobs", {spec: {schedule: "@daily", jobTemplate: *job}}]
- [certificates.k8s.io/v1/certificatesigningrequests, {spec: {signerName: example.com/a, usages: [client auth], request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBSDlGUkYrNllLUm9TVjBibzdqbAovem4yVUZJdVlZdjJjUEJMRVo1VmFGUVlvQUF3QlFZREsyVndBMEVBZlVyMWt2dzIrN1l1WjRkZ3hiMDdmZmNwCm5SMlR4eEpTaUF5T090UjRud1luNnVqREU3bit6UWpjcVEwWFJBK0NhKzltVGo0Y3g5M1FLemh2aGh4UEN3PT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==}}]
- ["coordination.k8s.io/v1:leases", {spec: {renewTime: "2020-01-01T00:00:00.000001Z"}}]
- ["discovery.k8s.io/v1:endpointslices", {addressType: IPv4, endpoints: [{addresses: [192.0.2.9]}]}]
- - events.k8s.io/v1:events
  - {metadata: {name: $NAME-2}, eventTime: "2020-01-01T00:00:00.000001Z", regarding: {namespace: default}, reportingController: a/b, reportingInstance: i, action: A, reason: R, type: Normal}
- [flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations, {spec: {type: Limited, limited: {nominalConcurrencyShares: 0, limitResponse: {type: Reject}}}}]
- [flowcontrol.apiserver.k8s.io/v1/flowschemas, {spec: {priorityLevelConfiguration: {name: $NAME}}}]
- [networking.k8s.io/v1/ingressclasses, {spec: {controller: example.com/a}}]
- ["networking.k8s.io/v1:ingresses", {spec: {defaultBackend: {service: {name: s, port: {number: 80}}}}}]
- ["networking.k8s.io/v1:networkpolicies", {spec: {ingress: [{}]}}]
- [networking.k8s.io/v1/ipaddresses, {metadata: {name: 192.0.2.$N}, spec: {parentRef: {resource: things, name: a}}}]
- [networking.k8s.io/v1/servicecidrs, {spec: {cidrs: [10.96.$N.0/24]}}]
- [node.k8s.io/v1/runtimeclasses, {handler: h}]
- ["policy/v1:poddisruptionbudgets", {spec: {maxUnavailable: 50%, selector: {}}}]
- [rbac.authorization.k8s.io/v1/clusterroles, &role {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}]
- ["rbac.authorization.k8s.io/v1:roles", *role]
- [rbac.authorization.k8s.io/v1/clusterrolebindings, &binding {roleRef: {kind: ClusterRole, name: $NAME}, subjects: [{kind: User, name: u}]}]
- ["rbac.authorization.k8s.io/v1:rolebindings", *binding]
- [resource.k8s.io/v1/deviceclasses, {spec: {config: [{opaque: {driver: d, parameters: {a: 1}}}]}}]
- ["resource.k8s.io/v1:resourceclaims", &claim {spec: {devices: {requests: [{name: r, exactly: {deviceClassName: a}}]}}}]
- ["resource.k8s.io/v1:resourceclaimtemplates", {spec: *claim}]
- - resource.k8s.io/v1/resourceslices
  - spec: {driver: d, nodeName: a, pool: {name: p, resourceSliceCount: 1}, devices: [{name: d, attributes: {a: {int: 0}}, capacity: {m: {value: 1Gi}}}]}
- [scheduling.k8s.io/v1/priorityclasses, {value: -1}]
- [storage.k8s.io/v1/csidrivers, {spec: {}}]
- [storage.k8s.io/v1/csinodes, {spec: {drivers: [{name: d, nodeID: a}]}}]
- ["storage.k8s.io/v1:csistoragecapacities", {storageClassName: s, capacity: 1Gi}]
- [storage.k8s.io/v1/storageclasses, {provisioner: p}]
- [storage.k8s.io/v1/volumeattachments, {spec: {attacher: a, nodeName: a, source: {persistentVolumeName: v}}}]
- [storage.k8s.io/v1/volumeattributesclasses, {driverName: d, parameters: {a: b}}]
- - admissionregistration.k8s.io/v1/mutatingwebhookconfigurations
  - &hooks {webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: &client {url: "https://127.0.0.1:1/"}}]}
- [admissionregistration.k8s.io/v1/validatingwebhookconfigurations, *hooks]
- - admissionregistration.k8s.io/v1/validatingadmissionpolicies
  - spec: {matchConstraints: {resourceRules: [{apiGroups: [none], apiVersions: [v1], resources: [none], operations: [CREATE]}]}, validations: [{expression: "true"}]}
- [admissionregistration.k8s.io/v1/validatingadmissionpolicybindings, {spec: {policyName: $NAME, validationActions: [Deny]}}]
- - apiregistration.k8s.io/v1/apiservices
  - {metadata: {name: v1.local-$NAME.example.com}, spec: {group: local-$NAME.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}
- - apiextensions.k8s.io/v1/customresourcedefinitions
  - metadata: {name: widgets.$NAME.example.com}
    spec:
      group: $NAME.example.com
      scope: Namespaced
      names: {plural: widgets, kind: Widget}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          selectableFields: &fields [{jsonPath: .spec.a}]
          additionalPrinterColumns: &columns [{name: A, type: string, priority: 1, jsonPath: .spec.a}]
          schema: &schema
            openAPIV3Schema:
              type: object
              properties: {spec: {type: object, description: a<b, properties: {a: {type: string, default: x}, b: {type: number, maximum: 1.5}}}}
- - apiextensions.k8s.io/v1/customresourcedefinitions
  - metadata: {name: gadgets.$NAME.example.com}
    spec:
      group: $NAME.example.com
      scope: Cluster
      names: {plural: gadgets, kind: Gadget}
      conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: *client}}
      versions:
        - {name: v1, served: false, storage: false, deprecated: true, deprecationWarning: w, schema: *schema, selectableFields: *fields, additionalPrinterColumns: *columns}
        - {name: v2, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}}
- ["$NAME.example.com/v1:widgets", {apiVersion: $NAME.example.com/v1, kind: Widget, spec: {b: 0.5}}]
