apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-recs-serve
spec:
  replicas: 2
  selector:
    matchLabels: { app: stream-recs-serve }
  template:
    metadata:
      labels: { app: stream-recs-serve }
    spec:
      # The service named stream-recs would otherwise set STREAM_RECS_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true }
      containers:
        - name: serve
          image: stream-recs
          args: [serve, --host, 0.0.0.0, --port, "8000"]
          envFrom:
            - configMapRef: { name: stream-recs }
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: stream-recs, key: redis-password }
            - name: STREAM_RECS_REDIS
              value: redis://:$(REDIS_PASSWORD)@stream-recs-redis:6379
            - name: STREAM_RECS_API_KEY
              valueFrom:
                secretKeyRef: { name: stream-recs, key: api-key }
          startupProbe:
            httpGet: { path: /healthz, port: 8000 }
            periodSeconds: 2
            failureThreshold: 90  # it compiles anew on another kind of processor than the image was built on
          livenessProbe:
            httpGet: { path: /healthz, port: 8000 }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: 8000 }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 500m, memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: stream-recs
spec:
  selector: { app: stream-recs-serve }
  ports:
    - port: 8000
