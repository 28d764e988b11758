# Scales the workers on queue depth. It needs KEDA, which reads the brokers' /metrics itself.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: worker, namespace: tfsystem}
spec:
  scaleTargetRef: {name: worker}
  # Never 0: a provider queues nothing for a pool without a worker, so the depth could not rise.
  minReplicaCount: 2
  maxReplicaCount: 16
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A host that moves loses its open connection, and a drain cuts long jobs short.
        scaleDown:
          stabilizationWindowSeconds: 900
          policies:
            - {type: Pods, value: 1, periodSeconds: 60}
  triggers:
    - type: metrics-api
      metadata:
        url: http://broker.tfsystem.svc:9310/metrics
        format: prometheus
        valueLocation: tfsystem_queue_depth{pool="default"}
        targetValue: "500" # unfinished jobs for each worker
