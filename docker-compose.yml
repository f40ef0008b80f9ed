# Kafka, a durable Redis, stream processors and the query worker. docs/deployment.md explains it.
#
#   printf 'STREAM_RECS_API_KEY=%s\nREDIS_PASSWORD=%s\n' $(openssl rand -hex 24) $(openssl rand -hex 24) > .env
#   docker compose up --build --wait --scale worker=3
name: stream-recs

x-product: &product
  build:
    context: .
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz', timeout=5)"]
    interval: 5s
    timeout: 10s
    start_period: 60s

x-settings: &settings
  STREAM_RECS_KAFKA: kafka:19092
  STREAM_RECS_REDIS: redis://:${REDIS_PASSWORD:?choose one, of letters and digits}@redis:6379

services:
  serve:
    <<: *product
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      STREAM_RECS_API_KEY: ${STREAM_RECS_API_KEY:?choose a long random key}
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *product
    command: [worker, --port, "8000"]
    environment: *settings

  redis:
    image: redis:7.4.10-alpine
    mem_limit: 4g  # twice the maxmemory in deploy/redis.conf
    command: [redis-server, /etc/redis/redis.conf, --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes:
      - redis:/data
      - ./deploy/redis.conf:/etc/redis/redis.conf:ro
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      start_period: 120s

  kafka:
    image: apache/kafka:3.9.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_LISTENERS: SERVICES://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: SERVICES://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: SERVICES:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_NUM_PARTITIONS: "6"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With no replica to fall back on, an acknowledged record must be on disk.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

volumes:
  kafka:
  redis:
