# How the default objects of each minor version differ from those of the one after it. `rbac` amends the table of roles
# and bindings in the auth crate, and `flowcontrol` that of the controllers crate.
#
# Maps are merged, and `~` removes. A map in the place of a list replaces the lines that are its keys.

v1.33:
  rbac:
    roles:
      system:aggregate-to-edit:
        create delete deletecollection patch update | resource.k8s.io | resourceclaims resourceclaimtemplates: ~
      system:aggregate-to-view:
        get list watch | resource.k8s.io | resourceclaims resourceclaims/status resourceclaimtemplates: ~
      system:controller:resource-claim-controller: ~
      system:controller:volumeattributesclass-protection-controller: ~
      system:kube-scheduler:
        get list watch | resource.k8s.io | deviceclasses: ~
        get list patch update watch | resource.k8s.io | resourceclaims: ~
        get list patch update watch | resource.k8s.io | resourceclaims/status: ~
        update | core | pods/finalizers: ~
        get list watch | resource.k8s.io | resourceslices: ~
      system:node:
        get | resource.k8s.io | resourceclaims: ~
        deletecollection | resource.k8s.io | resourceslices: ~
        get | core | serviceaccounts: ~

v1.32:
  rbac:
    roles:
      system:controller:selinux-warning-controller: ~
      system:controller:service-cidrs-controller: ~
      system:kubelet-api-admin:
        "* | core | nodes/configz nodes/healthz nodes/pods": ~
      system:node-proxier:
        list watch | networking.k8s.io | servicecidrs: ~

v1.30:
  rbac:
    roles:
      system:controller:cronjob-controller:
        delete list watch | core | pods: delete list | core | pods
      system:controller:disruption-controller:
        patch update | core | pods/status: ~
        create patch update | core events.k8s.io | events:
          - create patch update | core events.k8s.io | events
          - patch update | core | pods/status
      system:controller:endpoint-controller:
        create delete get list update watch | core | endpoints: create delete get list update | core | endpoints
      system:controller:endpointslice-controller: &slices-unwatched
        create delete get list update watch | discovery.k8s.io | endpointslices:
          - create delete get list update | discovery.k8s.io | endpointslices
      system:controller:endpointslicemirroring-controller: *slices-unwatched
      system:controller:expand-controller:
        get list watch | core | persistentvolumeclaims:
          - get list watch | core | persistentvolumeclaims
          - get list watch | storage.k8s.io | storageclasses
          - get | core | endpoints services
          - get | core | secrets
        get | core | services: ~
      system:controller:horizontal-pod-autoscaler:
        list watch | core | pods: list | core | pods
        list watch | metrics.k8s.io | pods: list | metrics.k8s.io | pods
        "get list watch | custom.metrics.k8s.io | *": "get list | custom.metrics.k8s.io | *"
        "get list watch | external.metrics.k8s.io | *": "get list | external.metrics.k8s.io | *"
      system:controller:namespace-controller:
        "delete deletecollection get list watch | * | *": "delete deletecollection get list | * | *"
      system:controller:node-controller:
        - delete get list patch update | core | nodes
        - patch update | core | nodes/status
        - patch update | core | pods/status
        - delete list | core | pods
        - create patch update | core events.k8s.io | events
        - get | core | pods
      system:controller:persistent-volume-binder:
        list watch | core | nodes:
          - create delete get update | core | endpoints
          - create delete get | core | services
          - get | core | secrets
          - get list | core | nodes
        create patch update | core events.k8s.io | events: ~
        get | core | services: create patch update | core events.k8s.io | events
      system:controller:pod-garbage-collector:
        get list watch | core | nodes: get list | core | nodes
      system:controller:statefulset-controller:
        create get list watch | core | persistentvolumeclaims: create get | core | persistentvolumeclaims
        update | core | pods/finalizers: ~
      system:kube-scheduler:
        get list update watch | coordination.k8s.io | leases | kube-scheduler:
          - get update | coordination.k8s.io | leases | kube-scheduler
        create delete deletecollection get list patch update watch | coordination.k8s.io | leasecandidates: ~
        get list watch | storage.k8s.io | volumeattachments: ~
      system:monitoring:
        get | core | nodes/metrics: ~
      kube-system/system::leader-locking-kube-controller-manager: &no-leases
        create get list update watch | coordination.k8s.io | leases: ~
        create get list update watch | coordination.k8s.io | leasecandidates: ~
      kube-system/system::leader-locking-kube-scheduler: *no-leases
    bindings:
      kube-system/system::leader-locking-kube-controller-manager:
        subjects:
          ServiceAccount kube-system/leader-election-controller: ~
  flowcontrol:
    flowschemas:
      endpoint-controller:
        matchingPrecedence: 150
        priorityLevelConfiguration: {name: workload-high}
        distinguisherMethod: {type: ByUser}
        rules:
          - subjects:
              - {kind: User, user: {name: "system:kube-controller-manager"}}
              - {kind: ServiceAccount, serviceAccount: {namespace: kube-system, name: endpoint-controller}}
              - {kind: ServiceAccount, serviceAccount: {namespace: kube-system, name: endpointslicemirroring-controller}}
            resourceRules: [{verbs: [get, create, update], apiGroups: [""], resources: [endpoints], namespaces: ["*"]}]
      workload-leader-election:
        matchingPrecedence: 200
        priorityLevelConfiguration: {name: leader-election}
        distinguisherMethod: {type: ByUser}
        rules:
          - subjects: [{kind: ServiceAccount, serviceAccount: {namespace: kube-system, name: "*"}}]
            resourceRules:
              - {verbs: [get, create, update], apiGroups: [""], resources: [endpoints, configmaps], namespaces: ["*"]}
              - {verbs: [get, create, update], apiGroups: [coordination.k8s.io], resources: [leases], namespaces: ["*"]}

v1.29:
  rbac:
    roles:
      system:controller:node-controller:
        delete list | core | pods:
          - delete list | core | pods
          - create get list update | networking.k8s.io | clustercidrs
      system:controller:validatingadmissionpolicy-status-controller: ~

v1.28:
  rbac:
    roles:
      system:controller:legacy-service-account-token-cleaner: ~
