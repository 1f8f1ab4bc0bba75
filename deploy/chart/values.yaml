image:
  repository: tensorreduce
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 1
# How many replicas may be evicted at once, as when nodes are drained.
maxUnavailable: 1

# cuda gives each replica one GPU, and a replica that can't use it fails. cpu needs none.
backend: cuda
# The cores that each replica requests, and the threads of the cpu backend.
cpus: 2
gpu:
  resource: nvidia.com/gpu
  runtimeClassName: ""
  # GPU memory for running calls and for stored tensors. Empty leaves the server's shares of it.
  maxDeviceBytes: ""
  maxStoredBytes: ""

# Callers need a token, a certificate or both, unless this is true.
allowUnauthenticated: false
# These name Secrets in the release's namespace. A change to one needs no restart.
tokens:
  # One token a line.
  secret: ""
  key: tokens
tls:
  # With tls.crt and tls.key, as in a Secret of type kubernetes.io/tls.
  secret: ""
  # The authorities that sign callers' certificates. It turns mutual TLS on.
  clientCa:
    secret: ""
    key: ca.crt

# The server's flags of the same names, in MiB or GiB. The pod's memory is worked out from them.
limits:
  maxMessageBytes: 64MiB
  maxMemoryBytes: 2GiB
  maxRequestBytes: 512MiB
  maxWindowBytes: 512MiB
  maxAccumulatorBytes: 1GiB
  # With the cpu backend. With cuda, see gpu.maxStoredBytes.
  maxStoredBytes: 1GiB
  maxCalls: 1024
  streams: 4

# A volume for each replica, on which accumulators outlast it. Kubernetes doesn't let an upgrade
# change these.
state:
  # If false, accumulator calls are refused. To keep accumulators in memory instead, where a restart
  # drops them, also set extraArgs to ["--state-dir=none"].
  enabled: true
  size: 10Gi
  # Empty is the cluster's default class. It must have working locks and syncs, so avoid NFS.
  storageClassName: ""

# A PersistentVolumeClaim whose files every caller may read, or one folder of it.
dataRoot:
  claim: ""
  subPath: ""

# A stopping replica takes calls for delaySeconds more, while callers learn that it has left the
# service: cluster DNS keeps an answer for 30 seconds, and our clients for 5. Calls then have
# timeoutSeconds to finish.
drain:
  delaySeconds: 35
  timeoutSeconds: 25

# How long a replica may take to load its state and start.
startupSeconds: 300

# Prometheus metrics on port 9464, with no TLS or authentication.
metrics:
  enabled: true

log:
  format: json
  level: info

# For the server's other flags, such as ["--idle-timeout=600"].
extraArgs: []
extraEnv: []
# Merged over the container's resources, as for a limit on cpu.
resources: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
