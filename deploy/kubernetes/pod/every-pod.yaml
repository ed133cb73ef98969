# A patch with the settings that all of Playfold's pods share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      # A Service named playfold-kafka would set PLAYFOLD_KAFKA_PORT, which reads as a setting.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: playfold
          image: playfold
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          # Every pod has a port named `metrics`, which needs no token and is in no Service.
          # A service answers nothing until it has reached Kafka, and exits if it cannot.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - { name: cache, mountPath: /cache }
            - { name: tmp, mountPath: /tmp }
            - { name: kafka-tls, mountPath: /secrets/kafka, readOnly: true }
      volumes:
        # A pod that outgrows either is evicted. The cache holds keyed views and the index of runs:
        # see docs/operations/sizing.md.
        - name: cache
          emptyDir: { sizeLimit: 10Gi }
        - name: tmp
          emptyDir: { sizeLimit: 4Gi }
        - name: kafka-tls
          secret: { secretName: playfold-kafka-tls, optional: true }
