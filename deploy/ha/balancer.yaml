# What clients connect to.
apiVersion: v1
kind: Service
metadata:
  name: sluice
spec:
  selector: {app.kubernetes.io/name: sluice-balancer}
  ports:
    - {name: mqtt, port: 1883}
    - {name: amqp, port: 5672}
    - {name: mqtt-ws, port: 8000}
    - {name: management, port: 8080}
    - {name: rest, port: 9000}
    - {name: smf, port: 55555}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice-balancer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: sluice-balancer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sluice-balancer}
    spec:
      automountServiceAccountToken: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: sluice-balancer}
      securityContext:
        runAsNonRoot: true
        runAsUser: 99
        runAsGroup: 99
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: haproxy
          image: haproxy:lts
          env:
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - {name: NODE_1, value: sluice-0.sluice-nodes.$(NAMESPACE).svc.cluster.local}
            - {name: NODE_2, value: sluice-1.sluice-nodes.$(NAMESPACE).svc.cluster.local}
            - {name: NODE_3, value: sluice-2.sluice-nodes.$(NAMESPACE).svc.cluster.local}
          # The leader answers, so a balancer that cannot reach it gets no clients.
          readinessProbe:
            httpGet: {path: /readyz, port: 8080}
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
      volumes:
        - name: config
          configMap: {name: sluice-balancer}
