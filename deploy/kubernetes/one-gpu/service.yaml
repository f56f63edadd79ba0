apiVersion: v1
kind: Service
metadata:
  name: oc-backend
spec:
  selector: {app: oc-backend}
  ports:
    - {name: http, port: 8000, targetPort: http}
