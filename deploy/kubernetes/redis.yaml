apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: stream-recs-redis
spec:
  serviceName: stream-recs-redis
  selector:
    matchLabels: { app: stream-recs-redis }
  template:
    metadata:
      labels: { app: stream-recs-redis }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, fsGroup: 999 }
      containers:
        - name: redis
          image: redis:7.4.10-alpine
          args: [redis-server, /etc/redis/redis.conf, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: stream-recs, key: redis-password }
          readinessProbe:
            exec:
              command: [sh, -c, "redis-cli ping | grep -q PONG"]
          resources:
            requests: { cpu: 500m, memory: 4Gi }
            limits: { memory: 4Gi }  # twice the maxmemory in redis.conf
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/redis }
      volumes:
        - name: config
          configMap: { name: stream-recs-redis }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: stream-recs-redis
spec:
  clusterIP: None
  selector: { app: stream-recs-redis }
  ports:
    - port: 6379
