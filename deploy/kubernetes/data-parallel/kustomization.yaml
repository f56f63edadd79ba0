# Two pods, each with two engines on a GPU apiece.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../one-gpu]
replicas:
  - {name: oc-backend, count: 2}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --data-parallel-size=2}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --data-parallel-address=127.0.0.1}
      - {op: replace, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 2}
