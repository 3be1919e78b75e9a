# Headless: DNS gives every ready pod, and the SDK spreads its calls over them. Behind one virtual address, a
# connection and all its calls would stay with one pod.
apiVersion: v1
kind: Service
metadata:
  name: tokpin
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tokpin}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
    - {name: http, port: 8051}
