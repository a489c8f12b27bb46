apiVersion: v1
kind: Service
metadata:
  name: coord
spec:
  selector:
    app.kubernetes.io/name: coord
  ports:
    - port: 7464
---
# Reports and the timing history outlive each run here.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: coord-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: coord
spec:
  backoffLimit: 0 # A failed test is a result, not a reason to run again.
  template:
    metadata:
      labels:
        app.kubernetes.io/name: coord
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      # Kubernetes would set COORD_PORT and its like for the Service.
      enableServiceLinks: false
      securityContext:
        runAsUser: 1000
        fsGroup: 1000
      containers:
        - name: coord
          image: my-tests
          command: [coord, run, --nodes=4, --key=/etc/coord/cluster.key, --state=/state]
          workingDir: /suite
          ports:
            - containerPort: 7464
          volumeMounts:
            - { name: key, mountPath: /etc/coord, readOnly: true }
            - { name: state, mountPath: /state }
      volumes:
        - name: key
          secret:
            secretName: coord-key
            defaultMode: 0400
            items:
              - { key: cluster.key, path: cluster.key }
        - name: state
          persistentVolumeClaim:
            claimName: coord-state
