apiVersion: v1
kind: Service
metadata:
  name: setnet
spec:
  selector: { app.kubernetes.io/name: setnet, app.kubernetes.io/component: coordinator }
  ports:
    - { name: https, port: 7070, targetPort: https }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: setnet-coordinator
spec:
  serviceName: setnet
  replicas: 1
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: setnet
      app.kubernetes.io/component: coordinator
  template:
    metadata:
      labels: *labels
    spec:
      # Service links would set SETNET_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The coordinator checkpoints every run on SIGTERM.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: coordinator
          image: setnet
          args: [coordinator]
          env:
            - { name: SETNET_PUBLIC_URL, value: "https://setnet:7070" }
            - { name: SETNET_TLS_CERT, value: /secret/tls.crt }
            - { name: SETNET_TLS_KEY, value: /secret/tls.key }
            - { name: SETNET_WORKER_TOKEN_FILE, value: /secret/worker-token }
          ports:
            - { name: https, containerPort: 7070 }
          # After a crash it waits up to 20 s for the lock of the pod that it replaces.
          startupProbe:
            httpGet: &health { scheme: HTTPS, port: https, path: /healthz }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe: { httpGet: *health, timeoutSeconds: 10 }
          livenessProbe: { httpGet: *health, timeoutSeconds: 10, failureThreshold: 12 }
          resources:
            requests: { cpu: "1", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secret, mountPath: /secret, readOnly: true }
      volumes:
        - name: secret
          secret: { secretName: setnet }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
