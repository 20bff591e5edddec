# Replicas on one PostgreSQL. docs/deployment.md lists the secrets that they need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [daemon.yaml, services.yaml, scaling.yaml]
images:
  # Set newName to where you pushed the image.
  - {name: rlrc, newName: rlrc, newTag: 0.1.0}
