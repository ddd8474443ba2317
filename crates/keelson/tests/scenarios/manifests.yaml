# Manifests as editors save them. Each is sent as a dry run.
shared:
  - &maps "v1:configmaps?dryRun=All"
  - &data [data]
  - &yaml application/yaml
cases:
  line-ends-and-marks:
    - {post: *maps, type: *yaml, show: *data, body: "\ufeffmetadata:\r\n  name: a\r\ndata:\r\n  k: |\r\n    one\r\n    two\r\n"}
    - {post: *maps, type: *yaml, show: *data, body: "metadata:\r  name: a\rdata:\r  k: >\r    one\r    two"}
    - {post: *maps, type: *yaml, show: *data, body: "# note\n---\nmetadata: {name: a}\ndata: {k: v}\n---\ndata: {k: second}\n"}
    - {post: *maps, show: *data, body: "\r\n{\r\n\t\"metadata\": {\"name\": \"a\"},\r\n\t\"data\": {\"k\": \"v\"}\r\n}\r\n"}
    - {post: *maps, show: *data, body: "\ufeff{\"metadata\": {\"name\": \"a\"}}"}
    - {apply: "v1:configmaps/a?dryRun=All&fieldManager=m", show: *data, body: "\ufeffapiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\ndata:\r\n  k: v\r\n"}
  tabs:
    - {post: *maps, type: *yaml, show: *data, body: "metadata:\n  name:\ta\t\ndata:\n  k:\tone\ttwo\t# note\n"}
    - {post: *maps, type: *yaml, show: reason, body: "metadata:\n\tname: a\n"}
  quotes-and-scripts:
    - {post: *maps, type: *yaml, show: *data, body: "metadata: {name: a}\ndata:\n  curly: “v”\n  doubled: 'it''s'\n  scripts: 東京 שלום Ωμέγα 😀\n"}
    - {post: *maps, type: *yaml, show: *data, body: "metadata: {name: a}\ndata:\n  country: no\n"}
    - {post: *maps, show: *data, body: "{'metadata': {'name': 'a'}}"}
