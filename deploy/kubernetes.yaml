# One server for each GPU. Set `image` to where you pushed the image of deploy/Dockerfile.
# Anyone who can reach the Service can call it. For authentication, TLS and accumulators, use
# deploy/chart.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensorreduce
spec:
  replicas: 1
  # A rollout frees a GPU first, so that it needs no spare one.
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tensorreduce
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tensorreduce
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The server gives calls in flight 25 seconds.
      terminationGracePeriodSeconds: 30
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      containers:
        - name: reduced
          image: tensorreduce:latest
          imagePullPolicy: IfNotPresent
          # Not `auto`: a pod whose GPU is unusable should fail, not run slowly.
          args: ["--backend", "cuda"]
          env:
            # Not a flag, so that an image from before 0.2.0 starts too.
            - name: REDUCED_ALLOW_UNAUTHENTICATED
              value: "true"
            # The image's volume would end with the pod. This folder can't be made, so accumulator
            # calls are refused, unless REDUCED_STATE_DIR=none asks to keep them in memory.
            - name: XDG_STATE_HOME
              value: /no-state-volume
          ports:
            - name: grpc
              containerPort: 50051
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              memory: 4Gi
              nvidia.com/gpu: 1
          startupProbe:
            grpc:
              port: 50051
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            grpc:
              port: 50051
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc:
              port: 50051
            periodSeconds: 10
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: ["ALL"]
            seccompProfile:
              type: RuntimeDefault
---
apiVersion: v1
kind: Service
metadata:
  name: tensorreduce
spec:
  selector:
    app.kubernetes.io/name: tensorreduce
  ports:
    - name: grpc
      port: 50051
      targetPort: grpc
      appProtocol: grpc
