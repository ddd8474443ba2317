# What every resource does, shown on ConfigMaps and Deployments.
shared:
  - &names [items.metadata.name, metadata.continue, metadata.remainingItemCount]
  - &web
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: main, image: "web:1", ports: [{containerPort: 80}]}]}
cases:
  a-stale-update-conflicts:
    - {post: "v1:configmaps", body: {metadata: {name: a}, data: {k: "1"}}}
    - {post: "v1:configmaps", body: {metadata: {name: a}}}
    - {put: "v1:configmaps/a", body: {metadata: {name: a, resourceVersion: $RV}, data: {k: "1"}}}
    - {put: "v1:configmaps/a", body: {metadata: {name: a, resourceVersion: "2"}, data: {k: "2"}}}
    - {put: "v1:configmaps/a", body: {metadata: {name: b}}}
    - {put: "v1:configmaps/missing", body: {metadata: {name: missing}}}
  a-dry-run-stores-nothing:
    - {post: "v1:configmaps?dryRun=All", body: {metadata: {generateName: generated-}}}
    - {post: "v1:configmaps", body: {metadata: {name: a}}, setup: true}
    - {merge: "v1:configmaps/a?dryRun=All", body: {data: {k: v}}}
    - {delete: "v1:configmaps/a?dryRun=All"}
    - {get: "v1:configmaps"}
  a-finalizer-holds-a-deletion:
    - {post: "v1:configmaps", body: {metadata: {name: a, finalizers: [example.com/hold]}}, setup: true}
    - {delete: "v1:configmaps/a", body: {preconditions: {uid: other}}}
    - {delete: "v1:configmaps/a", body: {propagationPolicy: Foreground}}
    - {json-patch: "v1:configmaps/a", body: [{op: add, path: /metadata/finalizers/-, value: example.com/late}]}
    - {merge: "v1:configmaps/a", body: {metadata: {finalizers: null}}}
    - {get: "v1:configmaps/a"}
  bad-bodies-are-refused:
    - {post: "v1:configmaps", body: '{"metadata":'}
    - {post: "v1:configmaps", body: {metadata: {name: a}, immutable: "yes"}}
    - {post: "v1:configmaps", body: {metadata: {name: a}}, type: text/plain}
    - {post: "v1:configmaps?fieldValidation=Strict", body: '{"z":1,"metadata":{"name":"a","name":"a"},"a":1}'}
    - {post: "v1:configmaps", body: {metadata: {name: Not_Valid, labels: {"-": "-"}}, extra: 1}}
    - {get: "v1:configmaps", show: *names}
  yaml-is-read-as-people-save-it:
    - post: "v1:configmaps"
      type: application/yaml
      body: "\uFEFFmetadata:\r\n  name: a\r\n  labels: &both {x: one}\r\nimmutable: on\r\ndata:\r\n  <<: *both\r\n  text: |\r\n    grüß\r\n"
  pages-are-one-snapshot:
    - {post: "v1:configmaps", body: {metadata: {name: a, labels: {odd: "1"}}}, setup: true}
    - {post: "v1:configmaps", body: {metadata: {name: b}}, setup: true}
    - {post: "v1:configmaps", body: {metadata: {name: c, labels: {odd: "1"}}}, setup: true}
    - {get: "v1:configmaps?labelSelector=odd&fieldSelector=metadata.name!=a", show: *names}
    - {get: "v1:configmaps?limit=1", show: *names}
    - {delete: "v1:configmaps/b", setup: true}
    - {get: "v1:configmaps?limit=5&continue=$CONTINUE", show: *names}
    - {get: "v1:configmaps?fieldSelector=data.k=v"}
    - {delete: "v1:configmaps?labelSelector=odd", show: *names}
    - {get: "v1:configmaps", show: *names}
  leaving-a-selector-is-a-deletion:
    - {post: "v1:configmaps", body: {metadata: {name: a}}, setup: true}
    - {watch: "v1:configmaps?watch=1", events: 1}
    - {merge: "v1:configmaps/a", body: {metadata: {labels: {x: "1"}}}, setup: true, remember: false}
    - {merge: "v1:configmaps/a", body: {metadata: {labels: {x: "2"}}}, setup: true, remember: false}
    - {watch: "v1:configmaps?watch=1&labelSelector=x%3D1&resourceVersion=$RV", events: 2}
  objects-come-as-tables-and-as-metadata:
    - {post: "v1:configmaps", body: {metadata: {name: a}, data: {k: v}}, setup: true}
    - {get: "v1:configmaps", accept: Table}
    - {get: "v1:configmaps/a", accept: PartialObjectMetadata}
    - {get: "v1:configmaps", accept: PartialObjectMetadataList}
    - {get: "v1:configmaps/a", accept: text/html}
  appliers-conflict-until-one-forces:
    - {apply: "v1:configmaps/a?fieldManager=one", body: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: "1", l: "1"}}}
    - {apply: "v1:configmaps/a?fieldManager=two", body: &two {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: "2"}}}
    - {apply: "v1:configmaps/a?fieldManager=two&force=true", body: *two, show: [data, metadata.managedFields]}
    - {apply: "v1:configmaps/a?fieldManager=one", body: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, show: [data]}
    - {merge: "v1:configmaps/a", body: {metadata: {managedFields: []}}, show: [metadata.managedFields]}
  status-and-scale-write-their-own-part:
    - {post: "apps/v1:deployments", body: {<<: *web, status: {replicas: 9}}, show: &parts [metadata.generation, spec.replicas, status]}
    - {merge: "apps/v1:deployments/web/status", body: {spec: {replicas: 7}, status: {replicas: 1}}, show: *parts}
    - {merge: "apps/v1:deployments/web/scale", body: {spec: {replicas: 3}}}
    - strategic: "apps/v1:deployments/web"
      body: {spec: {template: {spec: {containers: [{name: main, ports: [{containerPort: 81}]}]}}}}
      show: [metadata.generation, spec.template.spec.containers.ports]
