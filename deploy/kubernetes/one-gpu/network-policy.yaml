# The engines open ports of their own between their processes, which the API key does not guard.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: oc-backend
spec:
  podSelector:
    matchLabels: {app: oc-backend}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: http}
