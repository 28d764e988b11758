# The workers of the pool "default". The Secret tfsystem-worker holds the folder keys/worker.
# Their number is left to autoscale.yaml.
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: tfsystem}
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: tfsystem-worker}
  template:
    metadata:
      labels: {app: tfsystem-worker}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45 # above --drain
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: tfsystem:local
          args:
            - worker
            - --server=tls://broker-0.nodes:4222,tls://broker-1.nodes:4222,tls://broker-2.nodes:4222
            - --keys=/keys/worker
            - --pool=default
            - --http=:9310
            - --log-format=json
          ports:
            - {name: http, containerPort: 9310}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /keys/worker, readOnly: true}
            - {name: tmp, mountPath: /tmp} # for archives that are read from hosts
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: keys
          secret: {secretName: tfsystem-worker, defaultMode: 288} # 0440
