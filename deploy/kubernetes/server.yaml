apiVersion: v1
kind: Service
metadata: {name: heapwatch-server}
spec:
  selector: {app.kubernetes.io/name: heapwatch-server}
  ports: [{name: http, port: 8470, targetPort: http}]
---
# Each server keeps a whole history of its own, so either can be lost.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: heapwatch-server}
spec:
  serviceName: heapwatch-server
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: heapwatch-server}
  volumeClaimTemplates:
    - metadata: {name: history}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: heapwatch-server}
    spec:
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      enableServiceLinks: false
      automountServiceAccountToken: false
      containers:
        - name: server
          image: heapwatch
          args: [server, --listen, "0.0.0.0:8470"]
          ports: [{name: http, containerPort: 8470}]
          envFrom: [{configMapRef: {name: heapwatch}}, {secretRef: {name: heapwatch}}]
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 60}
          readinessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10}
          resources:
            requests: {cpu: "1", memory: 4Gi}
          volumeMounts: [{name: history, mountPath: /var/lib/heapwatch}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
