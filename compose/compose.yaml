# The whole of memstream on one machine. docs/deployment.md says how to start it, and what has not been run.
name: memstream

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 12
  start_period: 90s

x-settings: &settings
  KAFKA_BOOTSTRAP_SERVERS: kafka:19092
  MEMORY_OS_MONGODB_URI: mongodb://memstream:${STORE_PASSWORD:?set it in compose/.env, to letters and digits}@mongo:27017
  REDIS_URL: redis://:${STORE_PASSWORD}@redis:6379/0
  MILVUS_URI: http://milvus:19530
  ARANGODB_URL: http://arangodb:8529
  ARANGODB_PASSWORD: ${STORE_PASSWORD}
  BLOB_ENDPOINT: http://s3:8333
  BLOB_BUCKET: memstream
  BLOB_ACCESS_KEY: memstream
  BLOB_SECRET_KEY: ${STORE_PASSWORD}
  MEMSTREAM_URL: http://api:8080
  # Inside the container only. Off loopback, the API always demands a key.
  MEMSTREAM_HOST: 0.0.0.0
  MEMSTREAM_REQUIRE_AUTH: "true"

x-memstream: &memstream
  build:
    context: ..
    dockerfile: compose/Dockerfile
  environment: *settings
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 20s
  depends_on:
    init: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:${KAFKA_HOST_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:${KAFKA_HOST_PORT:-9092}:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 20s
      timeout: 30s

  mongo:
    image: mongo:8.0.13
    restart: unless-stopped
    environment:
      MONGO_INITDB_ROOT_USERNAME: memstream
      MONGO_INITDB_ROOT_PASSWORD: ${STORE_PASSWORD}
    ports: ["127.0.0.1:${MONGO_HOST_PORT:-27017}:27017"]
    volumes: ["mongo:/data/db"]
    healthcheck:
      <<: *health
      # By name, since the image first runs a server of its own on localhost to make the user.
      test: [CMD, mongosh, --host, mongo, --quiet, --eval, "db.adminCommand('ping')"]

  redis:
    image: redis:8.2.1
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --databases, "128", --requirepass, "${STORE_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${STORE_PASSWORD}
    ports: ["127.0.0.1:${REDIS_HOST_PORT:-6379}:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      <<: *health
      test: [CMD-SHELL, "redis-cli ping | grep PONG"]

  # As scripts/standalone_embed.sh in Milvus's repository runs it. A named volume takes the image's owner, not root.
  milvus:
    image: milvusdb/milvus:v3.0.2
    restart: unless-stopped
    command: [milvus, run, standalone]
    security_opt: ["seccomp:unconfined"]
    environment:
      DEPLOY_MODE: STANDALONE
      COMMON_STORAGETYPE: local
      ETCD_USE_EMBED: "true"
      ETCD_DATA_DIR: /var/lib/milvus/etcd
      ETCD_CONFIG_PATH: /milvus/configs/embedEtcd.yaml
    ports: ["127.0.0.1:${MILVUS_HOST_PORT:-19530}:19530"]
    volumes:
      - milvus:/var/lib/milvus
      - ./milvus-etcd.yaml:/milvus/configs/embedEtcd.yaml:ro
    healthcheck:
      <<: *health
      test: [CMD, curl, --fail, "http://127.0.0.1:9091/healthz"]
      timeout: 20s

  arangodb:
    image: arangodb:3.12.4
    restart: unless-stopped
    command: [arangod, --server.telemetrics-api=false]
    environment:
      ARANGO_ROOT_PASSWORD: ${STORE_PASSWORD}
    ports: ["127.0.0.1:${ARANGODB_HOST_PORT:-8529}:8529"]
    volumes: ["arangodb:/var/lib/arangodb3"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8529/_admin/server/availability"]

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # SeaweedFS's other ports serve objects without credentials, so only S3 leaves the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
      -master.telemetry=false -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=0
    environment:
      AWS_ACCESS_KEY_ID: memstream
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD}
    ports: ["127.0.0.1:${S3_HOST_PORT:-8333}:8333"]
    volumes: ["s3:/data"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  init:
    <<: *memstream
    command: [init]
    restart: "no"
    depends_on:
      kafka: &healthy {condition: service_healthy}
      mongo: *healthy
      redis: *healthy
      milvus: *healthy
      arangodb: *healthy
      s3: *healthy

  worker:
    <<: *memstream
    command: [worker, --processes, "1"]  # the replicas share one machine
    deploy:
      replicas: ${WORKERS:-2}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/health/ready')"]

  api:
    <<: *memstream
    command: [api]
    ports: ["127.0.0.1:${API_HOST_PORT:-8080}:8080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/health/ready')"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:${PROMETHEUS_HOST_PORT:-9090}:9090"]
    volumes:
      - prometheus:/prometheus
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../ops/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in compose/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_HOST_PORT:-3000}:3000"]
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/memstream.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/memstream.yml:ro
      - ../ops/monitoring/dashboard.json:/etc/grafana/dashboards/memstream.json:ro
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  mongo:
  redis:
  milvus:
  arangodb:
  s3:
  prometheus:
  grafana:
