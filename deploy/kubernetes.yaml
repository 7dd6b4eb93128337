# One broker. See docs/deploy.md.
apiVersion: v1
kind: Service
metadata:
  name: sluice
spec:
  selector: {app.kubernetes.io/name: sluice}
  ports:
    - {name: mqtt, port: 1883}
    - {name: amqp, port: 5672}
    - {name: mqtt-ws, port: 8000}
    - {name: management, port: 8080}
    - {name: rest, port: 9000}
    - {name: smf, port: 55555}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice
spec:
  serviceName: sluice
  replicas: 1 # More would be unrelated brokers. The folder ha has a group.
  selector:
    matchLabels: {app.kubernetes.io/name: sluice}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluice}
    spec:
      automountServiceAccountToken: false
      # A Service such as sluice-mqtt would set SLUICE_MQTT_PORT to a URL.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sluice
          image: sluice
          imagePullPolicy: IfNotPresent
          args: [serve, --log-format=json]
          envFrom:
            - secretRef: {name: sluice}
          ports:
            - {name: management, containerPort: 8080}
          # /healthz answers during recovery too, so a long one is not cut short.
          livenessProbe:
            httpGet: {path: /healthz, port: management}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: management}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
