apiVersion: apps/v1
kind: Deployment
metadata: {name: heapwatch-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: heapwatch-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: heapwatch-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: worker
          image: heapwatch
          args: [worker, --listen, "0.0.0.0:8472"]
          envFrom: [{configMapRef: {name: heapwatch}}, {secretRef: {name: heapwatch}}]
          ports: [{name: http, containerPort: 8472}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, initialDelaySeconds: 20, timeoutSeconds: 10}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: scratch, mountPath: /tmp}]
