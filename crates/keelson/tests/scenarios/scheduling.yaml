# The rules of scheduling.k8s.io, node.k8s.io, coordination.k8s.io and flowcontrol.apiserver.k8s.io.
cases:
  priority-classes:
    - {post: &priorities /apis/scheduling.k8s.io/v1/priorityclasses, body: {metadata: {name: a}, value: 5}, show: [metadata.generation, preemptionPolicy]}
    - {merge: /apis/scheduling.k8s.io/v1/priorityclasses/a, body: {value: 6}}
    - {post: *priorities, body: {metadata: {name: system-mine}}}
    - {post: *priorities, body: {metadata: {name: b}, value: 1000000001}}
  runtime-classes:
    - {post: &runtimes /apis/node.k8s.io/v1/runtimeclasses, body: {metadata: {name: a}, handler: runc}, show: [handler]}
    - {merge: /apis/node.k8s.io/v1/runtimeclasses/a, body: {handler: other}}
    - {post: *runtimes, body: {metadata: {name: b}, handler: a.b, overhead: {podFixed: {cpu: "-1"}}, scheduling: {tolerations: [{key: k, effect: Odd}]}}}
  leases:
    - {put: "coordination.k8s.io/v1:leases/a", body: &lease {metadata: {name: a}, spec: {holderIdentity: x, preferredHolder: z}}, show: [spec]}
    - {put: "coordination.k8s.io/v1:leases/a", body: *lease}
    - {merge: "coordination.k8s.io/v1:leases/a", body: {spec: {leaseDurationSeconds: 0, leaseTransitions: -1}}}
  flow-schemas:
    - {post: &schemas /apis/flowcontrol.apiserver.k8s.io/v1/flowschemas, body: {metadata: {name: a}, spec: {priorityLevelConfiguration: &level {name: a}}}, show: [spec]}
    - {post: *schemas, body: {metadata: {name: b}, spec: {matchingPrecedence: 1, rules: [{}]}}}
    - {post: *schemas, body: {metadata: {name: c}, spec: {priorityLevelConfiguration: *level, rules: [{subjects: [{kind: User, group: {name: g}}], nonResourceRules: [{verbs: ["*", get], nonResourceURLs: ["/a*"]}]}]}}}
  priority-levels:
    - {post: &levels /apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations, body: {metadata: {name: a}, spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}}, show: [spec]}
    - {post: *levels, body: {metadata: {name: b}, spec: {type: Exempt}}}
    - {post: *levels, body: {metadata: {name: c}, spec: {type: Limited, limited: {lendablePercent: 101, limitResponse: {type: Queue, queuing: {handSize: 11}}}}}}
