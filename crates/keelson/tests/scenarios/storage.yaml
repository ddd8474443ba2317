# The rules of storage.k8s.io.
cases:
  classes:
    - {post: &classes /apis/storage.k8s.io/v1/storageclasses, body: {metadata: {name: a}, provisioner: example.com/disk}, show: [reclaimPolicy, volumeBindingMode]}
    - {merge: /apis/storage.k8s.io/v1/storageclasses/a, body: {parameters: {a: b}, reclaimPolicy: Retain}}
    - {post: *classes, body: {metadata: {name: b}, reclaimPolicy: Recycle, allowedTopologies: [{matchLabelExpressions: [{key: zone}]}]}}
  attribute-classes:
    - {post: &attributes /apis/storage.k8s.io/v1/volumeattributesclasses, body: {metadata: {name: a}, driverName: disk, parameters: {a: b}}, show: [parameters]}
    - {merge: /apis/storage.k8s.io/v1/volumeattributesclasses/a, body: {driverName: other}}
    - {post: *attributes, body: {metadata: {name: b}}}
  drivers:
    - {post: &drivers /apis/storage.k8s.io/v1/csidrivers, body: {metadata: {name: a}, spec: {nodeAllocatableUpdatePeriodSeconds: 60}}, show: [metadata.generation, spec]}
    - {merge: /apis/storage.k8s.io/v1/csidrivers/a, body: {spec: {podInfoOnMount: true}}, show: [metadata.generation]}
    - {merge: /apis/storage.k8s.io/v1/csidrivers/a, body: {spec: {attachRequired: false}}}
    - {post: *drivers, body: {metadata: {name: b}, spec: {volumeLifecycleModes: [Odd], tokenRequests: [{audience: a, expirationSeconds: 1}, {audience: a}]}}}
  nodes:
    - {post: &nodes /apis/storage.k8s.io/v1/csinodes, body: {metadata: {name: a}, spec: {drivers: [{name: disk, nodeID: a}]}}, show: [spec]}
    - {merge: /apis/storage.k8s.io/v1/csinodes/a, body: {spec: {drivers: [{name: disk, nodeID: b}]}}}
    - {post: *nodes, body: {metadata: {name: b}, spec: {drivers: [{name: disk, allocatable: {count: -1}}, {name: disk, nodeID: b}]}}}
  capacities:
    - {post: &capacities "storage.k8s.io/v1:csistoragecapacities", body: {metadata: {name: a}, storageClassName: a, capacity: 1Gi}, show: [capacity]}
    - {merge: "storage.k8s.io/v1:csistoragecapacities/a", body: {storageClassName: b}}
    - {post: *capacities, body: {metadata: {name: b}, storageClassName: a, capacity: "-1"}}
  attachments:
    - {post: &attachments /apis/storage.k8s.io/v1/volumeattachments, body: {metadata: {name: a}, spec: {attacher: disk, nodeName: a, source: {persistentVolumeName: v}}, status: {attached: true}}, show: [status]}
    - {merge: /apis/storage.k8s.io/v1/volumeattachments/a/status, body: {metadata: {labels: {a: b}}, status: {attached: true}}, show: [metadata.labels, status]}
    - {post: *attachments, body: {metadata: {name: b}, spec: {attacher: disk, nodeName: a, source: {}}}}
    - {post: *attachments, body: {metadata: {name: c}, spec: {attacher: disk, nodeName: a, source: {inlineVolumeSpec: {storageClassName: a}}}}}
