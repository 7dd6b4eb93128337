# The nodes' names, which they need before they are ready.
apiVersion: v1
kind: Service
metadata:
  name: sluice-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: sluice}
  ports:
    - {name: management, port: 8080}
    - {name: group, port: 8300}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluice
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: sluice}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluice
spec:
  serviceName: sluice-nodes
  replicas: 3
  # The group is founded only when all three are up. Updates still go one at a time.
  podManagementPolicy: Parallel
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
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: sluice}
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
          args:
            - serve
            - --log-format=json
            - --ha-peers=sluice-0.sluice-nodes,sluice-1.sluice-nodes,sluice-2.sluice-nodes
            - --ha-advertise=$(POD_NAME).sluice-nodes
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          envFrom:
            - secretRef: {name: sluice}
          ports:
            - {name: management, containerPort: 8080}
          # /healthz answers during recovery too, so a long one is not cut short.
          livenessProbe:
            httpGet: {path: /healthz, port: management}
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz, which no standby passes. An update goes on to the next node
          # once this one votes again and has caught up.
          readinessProbe:
            httpGet: {path: /health-check/in-sync, port: management}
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
