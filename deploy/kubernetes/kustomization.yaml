apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml, autoscaler.yaml, disruption-budget.yaml]

# Set these to your own image and bucket.
images:
  - {name: tokpin, newName: registry.example.com/tokpin, newTag: 0.1.0}
configMapGenerator:
  - name: tokpin
    literals:
      - TOKPIN_STORE=s3://example-bucket/tokpin
      - AWS_REGION=us-east-1
