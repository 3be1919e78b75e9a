apiVersion: apps/v1
kind: Deployment
metadata:
  name: tokpin
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: tokpin}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  # Cluster DNS may answer from its cache for 30 s. Old pods stay until clients can learn of the new ones.
  minReadySeconds: 30
  template:
    metadata:
      labels: {app.kubernetes.io/name: tokpin}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add TOKPIN_ variables
      terminationGracePeriodSeconds: 40 # longer than the drain and the grace below
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tokpin}
      containers:
        - name: tokpin
          image: tokpin
          envFrom:
            - configMapRef: {name: tokpin}
            - secretRef: {name: tokpin} # the tokens and the bucket's keys; see docs/deploy.md
          env:
            - {name: TOKPIN_DRAIN_SECONDS, value: "10"}
            - {name: TOKPIN_GRACE_SECONDS, value: "20"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8051}
          # One worker starts for each CPU of the limit.
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 4Gi}
          # With TLS on, add `scheme: HTTPS` to each probe. None needs a token or a client certificate.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 2Gi}
