# Three nodes. The Secret tfsystem-broker holds the folder keys/broker; see docs/guides/cluster.md.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: broker, namespace: tfsystem}
spec:
  replicas: 3
  serviceName: nodes
  podManagementPolicy: Parallel # No node is ready before the others are there.
  selector:
    matchLabels: {app: tfsystem-broker}
  template:
    metadata:
      labels: {app: tfsystem-broker}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: tfsystem-broker}
      containers:
        - name: broker
          image: tfsystem:local
          args:
            - broker
            - --dir=/var/lib/tfsystem/queue
            - --keys=/keys
            - --listen=:4222
            - --cluster-listen=:6222
            - --peers=broker-0.nodes:6222,broker-1.nodes:6222,broker-2.nodes:6222
            - --http=:9310
            - --log-format=json
          ports:
            - {name: clients, containerPort: 4222}
            - {name: cluster, containerPort: 6222}
            - {name: http, containerPort: 9310}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/tfsystem}
            - {name: keys, mountPath: /keys/broker, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: tfsystem-broker, defaultMode: 288} # 0440
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# Names each node, ready or not.
apiVersion: v1
kind: Service
metadata: {name: nodes, namespace: tfsystem}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: tfsystem-broker}
  ports:
    - {name: clients, port: 4222}
    - {name: cluster, port: 6222}
---
# Leads to any node that is ready. If you expose it for Terraform, expose only 4222.
apiVersion: v1
kind: Service
metadata: {name: broker, namespace: tfsystem}
spec:
  selector: {app: tfsystem-broker}
  ports:
    - {name: clients, port: 4222}
    - {name: http, port: 9310}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: broker, namespace: tfsystem}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: tfsystem-broker}
