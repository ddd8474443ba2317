# The default objects of API Priority and Fairness, by name, each as its spec.
shared:
  - &all-resources [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
  - &everything {resourceRules: *all-resources, nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]}
  - &everyone [{kind: Group, group: {name: "system:unauthenticated"}}, {kind: Group, group: {name: "system:authenticated"}}]
  - &nodes [{kind: Group, group: {name: "system:nodes"}}]
  - &controller-manager {kind: User, user: {name: "system:kube-controller-manager"}}
  - &scheduler {kind: User, user: {name: "system:kube-scheduler"}}
  - &system-accounts {kind: ServiceAccount, serviceAccount: {namespace: kube-system, name: "*"}}
  - &by-user {type: ByUser}
  - &by-namespace {type: ByNamespace}
  - &64-queues {type: Queue, queuing: {queues: 64, handSize: 6, queueLengthLimit: 50}}
  - &128-queues {type: Queue, queuing: {queues: 128, handSize: 6, queueLengthLimit: 50}}

prioritylevelconfigurations:
  exempt: {type: Exempt, exempt: {nominalConcurrencyShares: 0, lendablePercent: 0}}
  catch-all: {type: Limited, limited: {nominalConcurrencyShares: 5, lendablePercent: 0, limitResponse: {type: Reject}}}
  leader-election:
    type: Limited
    limited:
      nominalConcurrencyShares: 10
      lendablePercent: 0
      limitResponse: {type: Queue, queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}}
  node-high: {type: Limited, limited: {nominalConcurrencyShares: 40, lendablePercent: 25, limitResponse: *64-queues}}
  system: {type: Limited, limited: {nominalConcurrencyShares: 30, lendablePercent: 33, limitResponse: *64-queues}}
  workload-high: {type: Limited, limited: {nominalConcurrencyShares: 40, lendablePercent: 50, limitResponse: *128-queues}}
  workload-low: {type: Limited, limited: {nominalConcurrencyShares: 100, lendablePercent: 90, limitResponse: *128-queues}}
  global-default: {type: Limited, limited: {nominalConcurrencyShares: 20, lendablePercent: 50, limitResponse: *128-queues}}

flowschemas:
  exempt:
    matchingPrecedence: 1
    priorityLevelConfiguration: {name: exempt}
    rules: [{<<: *everything, subjects: [{kind: Group, group: {name: "system:masters"}}]}]
  probes:
    matchingPrecedence: 2
    priorityLevelConfiguration: {name: exempt}
    rules: [{subjects: *everyone, nonResourceRules: [{verbs: [get], nonResourceURLs: [/healthz, /readyz, /livez]}]}]
  system-leader-election:
    matchingPrecedence: 100
    priorityLevelConfiguration: {name: leader-election}
    distinguisherMethod: *by-user
    rules:
      - subjects: [*controller-manager, *scheduler, *system-accounts]
        resourceRules: [{verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: ["*"]}]
  system-node-high:
    matchingPrecedence: 400
    priorityLevelConfiguration: {name: node-high}
    distinguisherMethod: *by-user
    rules:
      - subjects: *nodes
        resourceRules:
          - {verbs: ["*"], apiGroups: [""], resources: [nodes, nodes/status], namespaces: ["*"], clusterScope: true}
          - {verbs: ["*"], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: ["*"]}
  system-nodes:
    matchingPrecedence: 500
    priorityLevelConfiguration: {name: system}
    distinguisherMethod: *by-user
    rules: [{<<: *everything, subjects: *nodes}]
  kube-controller-manager:
    matchingPrecedence: 800
    priorityLevelConfiguration: {name: workload-high}
    distinguisherMethod: *by-namespace
    rules: [{<<: *everything, subjects: [*controller-manager]}]
  kube-scheduler:
    matchingPrecedence: 800
    priorityLevelConfiguration: {name: workload-high}
    distinguisherMethod: *by-namespace
    rules: [{<<: *everything, subjects: [*scheduler]}]
  kube-system-service-accounts:
    matchingPrecedence: 900
    priorityLevelConfiguration: {name: workload-high}
    distinguisherMethod: *by-namespace
    rules: [{<<: *everything, subjects: [*system-accounts]}]
  service-accounts:
    matchingPrecedence: 9000
    priorityLevelConfiguration: {name: workload-low}
    distinguisherMethod: *by-user
    rules: [{<<: *everything, subjects: [{kind: Group, group: {name: "system:serviceaccounts"}}]}]
  global-default:
    matchingPrecedence: 9900
    priorityLevelConfiguration: {name: global-default}
    distinguisherMethod: *by-user
    rules: [{<<: *everything, subjects: *everyone}]
  catch-all:
    matchingPrecedence: 10000
    priorityLevelConfiguration: {name: catch-all}
    distinguisherMethod: *by-user
    rules: [{<<: *everything, subjects: *everyone}]
