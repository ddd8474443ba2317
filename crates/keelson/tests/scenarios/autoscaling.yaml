# HorizontalPodAutoscalers in both versions.
shared:
  - &web {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
  - &both [metadata.annotations, spec]
cases:
  v1-carries-the-rest-in-annotations:
    - {post: "autoscaling/v2:horizontalpodautoscalers", body: {metadata: {name: a}, spec: {<<: *web, behavior: {scaleDown: {selectPolicy: Min}}, metrics: [{type: Pods, pods: {metric: {name: qps}, target: {type: AverageValue, averageValue: 1k}}}]}}, show: *both}
    - {merge: "autoscaling/v1:horizontalpodautoscalers/a", body: {spec: {targetCPUUtilizationPercentage: 50}}, show: *both}
    - {get: "autoscaling/v2:horizontalpodautoscalers/a", show: *both}
  a-bad-autoscaler-is-refused:
    - {post: "autoscaling/v1:horizontalpodautoscalers", body: {metadata: {name: a}, spec: {<<: *web, minReplicas: 6}}}
    - {post: "autoscaling/v1:horizontalpodautoscalers", body: {metadata: {name: a}, spec: {<<: *web, targetCPUUtilizationPercentage: 0}}}
    - {post: "autoscaling/v2:horizontalpodautoscalers", body: {metadata: {name: a}, spec: {<<: *web, metrics: [{type: Pods}]}}}
    - {post: "autoscaling/v2:horizontalpodautoscalers", body: {metadata: {name: a}, spec: {<<: *web, behavior: {scaleUp: {stabilizationWindowSeconds: 9999}}}}}
