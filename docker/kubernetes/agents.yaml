# Each agent serves one run and then gives its GPUs back.
apiVersion: batch/v1
kind: Job
metadata:
  name: coord-agents
spec:
  parallelism: 4
  template:
    metadata:
      labels:
        app.kubernetes.io/name: coord-agent
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsUser: 1000
        fsGroup: 1000
      containers:
        - name: agent
          image: my-tests
          command: [coord-agent, --connect=coord, --key=/etc/coord/cluster.key.agent, --once]
          resources:
            limits:
              nvidia.com/gpu: 1 # Or amd.com/gpu.
          volumeMounts:
            - { name: key, mountPath: /etc/coord, readOnly: true }
            - { name: shared-memory, mountPath: /dev/shm }
      volumes:
        - name: key
          secret:
            secretName: coord-key
            defaultMode: 0400
            items:
              - { key: cluster.key.agent, path: cluster.key.agent }
        - name: shared-memory
          emptyDir:
            medium: Memory
