apiVersion: apps/v1
kind: Deployment
metadata:
  name: setnet-worker
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: setnet
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *labels
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      # On SIGTERM a worker finishes its step and uploads the state.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        # No probes: a worker has no listener, and the coordinator reassigns a hung worker's tasks.
        - name: worker
          image: setnet
          args: [worker, --gpu, none]
          env:
            - { name: SETNET_JOIN, value: "https://setnet:7070/join" }
            - { name: SETNET_WORKER_TOKEN_FILE, value: /secret/worker-token }
            - { name: NODE_EXTRA_CA_CERTS, value: /secret/tls.crt }
          resources:
            requests: { cpu: "1", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: secret, mountPath: /secret, readOnly: true }
      volumes:
        - name: secret
          secret:
            secretName: setnet
            # Excludes the TLS private key.
            items:
              - { key: worker-token, path: worker-token }
              - { key: tls.crt, path: tls.crt }
---
# A busy worker saturates its core, so CPU utilization tracks the demand for workers.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: setnet-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: setnet-worker }
  minReplicas: 1
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
