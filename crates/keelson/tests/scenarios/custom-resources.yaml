# Definitions, and the objects that they define. Each case has an API group of its own.
shared:
  - &crds /apis/apiextensions.k8s.io/v1/customresourcedefinitions
  - &names {plural: kites, kind: Kite}
  - &open {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - &text {type: string}
cases:
  columns:
    - post: *crds
      setup: true
      body:
        metadata: {name: kites.columns.test}
        spec:
          group: columns.test
          scope: Namespaced
          names: *names
          versions:
            - name: v1
              served: true
              storage: true
              schema: *open
              additionalPrinterColumns:
                - {name: Last, type: string, jsonPath: ".lines[-1:].colour"}
                - {name: Long, type: string, jsonPath: ".lines[?(@.metres>10)].colour"}
                - {name: Past, type: string, jsonPath: ".lines[5].colour"}
                - {name: Deep, type: integer, jsonPath: "..knots"}
                - {name: Whole, type: string, jsonPath: ".lines[0]"}
                - {name: Cut, type: integer, jsonPath: .span}
                - {name: Text, type: string, jsonPath: .span}
                - {name: Nothing, type: string, jsonPath: .tail}
                - {name: Broken, type: string, jsonPath: ".lines[x]"}
                - {name: After, type: string, jsonPath: .span}
    - {get: "columns.test/v1:kites", until: 200, setup: true}
    - post: "columns.test/v1:kites"
      setup: true
      body:
        {apiVersion: columns.test/v1, kind: Kite, metadata: {name: a}, span: 2.5, tail: null,
         lines: [{colour: red, metres: 5}, {colour: blue, metres: 20, knots: 3}, {colour: grey, metres: 30}]}
    - {get: "columns.test/v1:kites", accept: Table, show: [columnDefinitions.name, rows.cells]}

  keywords:
    - post: *crds
      setup: true
      body:
        metadata: {name: kites.keywords.test}
        spec:
          group: keywords.test
          scope: Namespaced
          names: *names
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  properties:
                    colour: {type: string, nullable: true, enum: [red]}
                    flown: {type: string, format: date}
                    knots: {type: integer, format: int32, multipleOf: 2}
                    span: {type: number, minimum: 0.5}
                    code: {type: string, maxLength: 1, pattern: "^a+$"}
                    lines: {type: object, maxProperties: 1, additionalProperties: {type: integer}}
                    none: {type: object, additionalProperties: false}
                    any: {type: object, additionalProperties: true}
                    both: {type: integer, allOf: [{minimum: 5}, {multipleOf: 2}]}
                    cargo: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
    - {get: "keywords.test/v1:kites", until: 200, setup: true}
    - post: "keywords.test/v1:kites"
      body: {apiVersion: keywords.test/v1, kind: Kite, metadata: {name: a, finalizers: [plain, a.b, a.b/c]}, any: {a: 1, b: {c: 1}}}
      show: [any]
    - {merge: "keywords.test/v1:kites/a", body: {flown: 1}}
    - {merge: "keywords.test/v1:kites/a", body: {knots: 3}}
    - {merge: "keywords.test/v1:kites/a", body: {knots: true}}
    - {merge: "keywords.test/v1:kites/a", body: {span: 0}, show: [span]}
    - {merge: "keywords.test/v1:kites/a", body: {span: 0.25}}
    - {merge: "keywords.test/v1:kites/a", body: {code: bb}}
    - {merge: "keywords.test/v1:kites/a", body: {lines: {a: 1, b: x}}}
    - {merge: "keywords.test/v1:kites/a", body: {none: {a: 1}}}
    - {merge: "keywords.test/v1:kites/a", body: {both: 3}}
    - {json-patch: "keywords.test/v1:kites/a", body: [{op: add, path: /colour, value: null}], show: [colour]}
    - {post: "keywords.test/v1:kites", body: {apiVersion: keywords.test/v1, kind: Kite, metadata: {name: b}, cargo: {apiVersion: v1, kind: 1}}}
    - {post: "keywords.test/v1:kites", body: {apiVersion: keywords.test/v1, kind: Kite, metadata: {name: b}, cargo: {apiVersion: "", kind: a_b}}}
    - {post: "keywords.test/v1:kites", body: {apiVersion: keywords.test/v1, kind: Other, metadata: {name: b}}}
    - {get: "keywords.test/v1:kites/a/string"}
    - {get: /apis/keywords.test/v1}

  rules:
    - post: *crds
      setup: true
      body:
        metadata: {name: kites.rules.test}
        spec:
          group: rules.test
          scope: Namespaced
          names: *names
          versions:
            - name: v1
              served: true
              storage: true
              subresources: {status: {}, scale: {specReplicasPath: .spec.count, statusReplicasPath: .status.count}}
              schema:
                openAPIV3Schema:
                  type: object
                  properties:
                    spec:
                      type: object
                      properties:
                        count: {type: integer}
                        owner: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf, message: is fixed}]}
                        lines:
                          type: object
                          maxProperties: 3
                          additionalProperties: {type: integer}
                          x-kubernetes-validations:
                            - {rule: "!('a' in self)", fieldPath: "['a']", messageExpression: "'a is %d'.format([self.a])"}
                    status:
                      type: object
                      properties: {count: {type: integer, x-kubernetes-validations: [{rule: self < 5}]}}
    - {get: "rules.test/v1:kites", until: 200, setup: true}
    - {post: "rules.test/v1:kites", body: {apiVersion: rules.test/v1, kind: Kite, metadata: {name: a}, spec: {owner: x}, status: {count: 9}}}
    - {merge: "rules.test/v1:kites/a", body: {spec: {owner: z}}}
    - {merge: "rules.test/v1:kites/a", body: {spec: {lines: {a: 7}}}}
    - {merge: "rules.test/v1:kites/a/status", body: {status: {count: 9}}}
    - {merge: "rules.test/v1:kites/a/status", body: {status: {count: 1}}, show: [status, metadata.generation]}
    - {get: "rules.test/v1:kites/a/scale"}
    - {merge: "rules.test/v1:kites/a/scale", body: {}}
    - {merge: "rules.test/v1:kites/a/scale", body: {spec: {replicas: 2}}, show: [spec, status]}
    - {get: "rules.test/v1:kites/a", show: [spec, metadata.generation]}

  refusals:
    - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All
      body:
        metadata: {name: kites.refusals.test}
        spec:
          group: refusals.test
          scope: Cluster
          names: *names
          versions:
            - name: v1
              served: true
              storage: true
              schema:
                openAPIV3Schema:
                  type: object
                  properties: {a: {x-kubernetes-preserve-unknown-fields: true, x-kubernetes-validations: [{rule: "true"}]}}
            - name: v2
              served: true
              storage: false
              schema:
                openAPIV3Schema:
                  type: object
                  properties:
                    a:
                      type: object
                      x-kubernetes-embedded-resource: true
                      properties: {metadata: {type: object, properties: {name: {type: string, default: a/b}}}}
            - name: v3
              served: true
              storage: false
              schema:
                openAPIV3Schema:
                  type: object
                  properties: {a: {type: integer, x-kubernetes-validations: [{rule: "self\n> 0", messageExpression: "'low'"}]}}
    - post: /apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All&fieldValidation=Strict
      show: [metadata.name]
      body:
        metadata: {name: kites.refusals.test}
        spec:
          group: refusals.test
          scope: Cluster
          names: *names
          versions:
            - {name: v1, served: true, storage: true, selectableFields: [{jsonPath: .a}], schema: {openAPIV3Schema: {type: object, properties: {a: *text}}}}
            - name: v2
              served: true
              storage: false
              selectableFields: [{jsonPath: .a}]
              schema: {openAPIV3Schema: {type: object, properties: {a: *text, b: {type: array, items: {type: string, stray: 1}}}}}

  versions:
    - post: *crds
      setup: true
      body:
        metadata: {name: kites.versions.test}
        spec:
          group: versions.test
          scope: Namespaced
          names: *names
          versions:
            - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: *text, b: *text}}}}
            - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {a: *text}}}, selectableFields: [{jsonPath: .a}]}
    - {get: "versions.test/v1:kites", until: 200, setup: true}
    - {apply: "versions.test/v1:kites/a?fieldManager=one", body: {apiVersion: versions.test/v1, kind: Kite, metadata: {name: a}, a: x, b: z}, setup: true}
    - {apply: "versions.test/v2:kites/a?fieldManager=two", body: {apiVersion: versions.test/v2, kind: Kite, metadata: {name: a}, a: other}}
    - {get: "versions.test/v2:kites?fieldSelector=a=x", show: [items.a, items.b]}
    - {get: "versions.test/v1:kites?fieldSelector=a=x"}
    - {delete: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/kites.versions.test, show: [metadata.finalizers, metadata.generation]}
    - {get: /apis/apiextensions.k8s.io/v1/customresourcedefinitions/kites.versions.test, until: 404}
