# coord run --nodes 4 --launcher kubernetes --image IMAGE --pod-template pod.yaml --sync
apiVersion: v1
kind: Pod
metadata:
  labels:
    kueue.x-k8s.io/queue-name: tests # Leave this out without Kueue.
spec:
  nodeSelector:
    kubernetes.io/arch: amd64
  containers:
    - name: agent
      resources:
        limits:
          nvidia.com/gpu: 4 # Or amd.com/gpu.
