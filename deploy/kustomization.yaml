# Set the image and your Kafka here, create the secret as docs/deployment.md shows, then: kubectl apply -k deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - kubernetes/redis.yaml
  - kubernetes/serve.yaml
  - kubernetes/worker.yaml
images:
  - name: stream-recs
    newName: registry.example.com/stream-recs
    newTag: 0.2.0
configMapGenerator:
  - name: stream-recs
    literals:
      - STREAM_RECS_KAFKA=kafka:9092
  - name: stream-recs-redis
    files:
      - redis.conf
