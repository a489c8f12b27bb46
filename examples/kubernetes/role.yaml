# What a CI pod with `serviceAccountName: coord` needs in order to use --launcher kubernetes in its namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: coord
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: coord
rules:
  - { apiGroups: [batch], resources: [jobs], verbs: [create, get, list, watch, delete] }
  - { apiGroups: [""], resources: [secrets], verbs: [create, get, patch, delete] }
  - { apiGroups: [""], resources: [pods], verbs: [get, list] }
  # These two only tell why pods wait.
  - { apiGroups: [""], resources: [events], verbs: [list] }
  - { apiGroups: [kueue.x-k8s.io], resources: [workloads], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: coord
subjects:
  - { kind: ServiceAccount, name: coord }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: coord }
