# 1.33 has IPAddresses, which it stores in their beta version, and neither devices nor streaming lists.
flags: [--emulated-version=1.33]
cases:
  discovery:
    - {get: /apis, show: [groups.versions.groupVersion]}
    - {get: /apis/networking.k8s.io/v1, show: [resources.name, resources.storageVersionHash]}
    - {get: /apis/networking.k8s.io/v1/ipaddresses/10.96.0.1, show: [spec]}
    - {get: /api, accept: "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json", show: [kind]}
  streaming-lists:
    - {get: "v1:pods?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"}
