apiVersion: v1
kind: ServiceAccount
metadata: {name: heapwatch-agent}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: heapwatch-agent}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: heapwatch-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: heapwatch-agent}
subjects:
  - {kind: ServiceAccount, name: heapwatch-agent, namespace: heapwatch}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: heapwatch-agent}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: heapwatch-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: heapwatch-agent}
    spec:
      serviceAccountName: heapwatch-agent
      enableServiceLinks: false
      # The node's processes must be visible, for their memory and for their files under /proc.
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists}]
      containers:
        - name: agent
          image: heapwatch
          args: [agent, --listen, "0.0.0.0:8471"]
          envFrom: [{configMapRef: {name: heapwatch}}, {secretRef: {name: heapwatch}}]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports: [{name: http, containerPort: 8471}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, initialDelaySeconds: 20, timeoutSeconds: 10}
          resources:
            requests: {cpu: 20m, memory: 80Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            # Reading /proc/PID/root of another user takes SYS_PTRACE. Nothing is attached to.
            capabilities: {drop: [ALL], add: [DAC_READ_SEARCH, SYS_PTRACE]}
            # The default profile lets it read only processes that have the same one.
            appArmorProfile: {type: Unconfined}
          volumeMounts:
            - {name: state, mountPath: /var/lib/heapwatch}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        - {name: state, hostPath: {path: /var/lib/heapwatch, type: DirectoryOrCreate}}
        - {name: pod-logs, hostPath: {path: /var/log/pods}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
