apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-recs-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: stream-recs-worker }
  template:
    metadata:
      labels: { app: stream-recs-worker }
    spec:
      # The service named stream-recs would otherwise set STREAM_RECS_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: worker
          image: stream-recs
          args: [worker, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - configMapRef: { name: stream-recs }
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: stream-recs, key: redis-password }
            - name: STREAM_RECS_REDIS
              value: redis://:$(REDIS_PASSWORD)@stream-recs-redis:6379
          startupProbe:
            httpGet: { path: /healthz, port: 8000 }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: 8000 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 8000 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
