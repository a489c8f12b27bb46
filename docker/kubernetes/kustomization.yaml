# First: coord keygen cluster.key, in this folder. Then: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coordinator.yaml
  - agents.yaml
secretGenerator:
  - name: coord-key
    files: [cluster.key, cluster.key.agent]
# An image with coord in PATH, your tests' Python, and the suite in /suite.
images:
  - name: my-tests
    newName: registry.example.com/my-tests
    newTag: latest
