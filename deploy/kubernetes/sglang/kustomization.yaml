apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../one-gpu]
images:
  - {name: oc-backend-vllm, newName: oc-backend-sglang}
