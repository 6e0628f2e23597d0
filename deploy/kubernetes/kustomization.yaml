# For Kubernetes 1.30 or later. Set the image and the two addresses, then:
#   kubectl create namespace heapwatch
#   kubectl label namespace heapwatch pod-security.kubernetes.io/enforce=privileged
#   kubectl -n heapwatch create secret generic heapwatch --from-literal=HEAPWATCH_TOKEN=$(openssl rand -hex 16)
#   kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: heapwatch
resources: [agent.yaml, worker.yaml, server.yaml]
images:
  - {name: heapwatch, newName: registry.example/heapwatch, newTag: 0.1.0}
configMapGenerator:
  - name: heapwatch
    literals:
      - HEAPWATCH_KAFKA=kafka.kafka.svc:9092
      - HEAPWATCH_REDIS=redis://redis.redis.svc:6379
