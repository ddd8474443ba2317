# Jobs and CronJobs.
shared:
  - &causes [details.causes.field, details.causes.reason]
  - &app {name: app, image: "app:1"}
  - &job {template: {metadata: {labels: {app: task}}, spec: {restartPolicy: Never, containers: [*app]}}}
cases:
  a-job-selects-its-own-pods:
    - {post: "batch/v1:jobs", body: {metadata: {name: a}, spec: *job}, show: [metadata.labels, spec]}
    - {post: "batch/v1:jobs", body: {metadata: {name: b, labels: {app: task}}, spec: *job}, show: [metadata.labels]}
    - {post: "batch/v1:jobs", body: {metadata: {name: c}, spec: {<<: *job, maxFailedIndexes: 1}}}
    - {merge: "batch/v1:jobs/a", body: {spec: {completions: 2}}}
    - {delete: "batch/v1:jobs/a", show: [metadata.finalizers]}
  a-status-adds-up:
    - {post: "batch/v1:jobs", body: {metadata: {name: a}, spec: {<<: *job, completionMode: Indexed, completions: 5}}, setup: true}
    - {merge: "batch/v1:jobs/a/status", body: {status: {completedIndexes: "0,2-3", succeeded: 3}}, show: [status]}
    - {merge: "batch/v1:jobs/a/status", body: {status: {completedIndexes: "3,2"}}}
    - {merge: "batch/v1:jobs/a/status", body: {status: {succeeded: 2}}}
    - {merge: "batch/v1:jobs/a/status", body: {status: {conditions: [{type: Failed, status: "True"}]}}}
  a-cron-job-has-a-schedule:
    - {post: "batch/v1:cronjobs", body: {metadata: {name: a}, spec: {schedule: "*/5 * * * mon-fri", timeZone: Asia/Tokyo, jobTemplate: {spec: *job}}}, show: [spec]}
    - {merge: "batch/v1:cronjobs/a", body: {spec: {schedule: "61 * * * *"}}}
    - {merge: "batch/v1:cronjobs/a", body: {spec: {schedule: "TZ=UTC @daily"}}}
    - {merge: "batch/v1:cronjobs/a", body: {spec: {timeZone: Mars/Olympus}}}
