# kubectl apply --kustomize deploy/kubernetes, after make-secret.sh. See docs/cluster.md.
# An API server has accepted these manifests, but no cluster has run them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - coordinator.yaml
  - workers.yaml
images:
  # Name the image that you built and pushed. Workers of another build are refused.
  - name: setnet
    newName: registry.example.org/setnet
    newTag: 0.1.0
