apiVersion: apps/v1
kind: Deployment
metadata:
  name: oc-backend
spec:
  replicas: 1
  selector:
    matchLabels: {app: oc-backend}
  template:
    metadata:
      labels: {app: oc-backend}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
        prometheus.io/path: /metrics
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      containers:
        - name: server
          image: oc-backend-vllm:0.1.0
          args: [Qwen/Qwen3-8B]
          env:
            - {name: HOST, value: 0.0.0.0}
            - {name: OC_SETTINGS, value: '{"cache_bytes": 268435456, "table_bytes": 268435456}'}
            - name: API_KEY
              valueFrom:
                secretKeyRef: {name: oc-backend, key: api-key}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "4", memory: 32Gi}
            limits: {memory: 32Gi, nvidia.com/gpu: 1}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 8Gi}
