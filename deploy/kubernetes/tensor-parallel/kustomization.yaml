# One model across two GPUs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../one-gpu]
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tensor-parallel-size=2}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 2}
