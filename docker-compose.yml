# Playfold with Kafka, Prometheus and Grafana on one machine.
# See docs/operations/deploying.md.
name: playfold

x-container: &container
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local

x-playfold: &playfold
  <<: *container
  image: playfold:local
  # Built by `setup`. An image of this name in a registry would be somebody else's.
  pull_policy: never
  init: true
  read_only: true
  stop_grace_period: 30s

# The tmpfs mounts. Keyed views and the index of runs can outgrow memory, so a service that has them
# mounts a volume at /cache instead.
x-in-memory:
  - &cache /cache:uid=10001,gid=10001
  - &tmp /tmp:mode=1777

x-settings: &settings
  PLAYFOLD_BOOTSTRAP: kafka:29092
  PLAYFOLD_TOPIC_PREFIX: ${PLAYFOLD_TOPIC_PREFIX:-playfold.}
  PLAYFOLD_CONNECT_SECONDS: "60"

x-tokens: &tokens
  PLAYFOLD_TOKENS_FILE: /secrets/tokens/tokens.json

x-probe: &probe >-
  import sys, urllib.request; urllib.request.urlopen(sys.argv[1], timeout=4)

x-health: &health
  interval: 10s
  timeout: 5s
  start_period: 2m

services:
  kafka:
    <<: *container
    image: apache/kafka:4.3.2
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic that a producer creates by accident must not lose its events after a week.
      KAFKA_LOG_RETENTION_MS: "-1"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/29092"]

  setup:
    <<: *playfold
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command: [sh, /make-secrets.sh, /secrets/owner, /secrets/grafana, /secrets/prometheus]
    environment: *tokens
    tmpfs: [*cache, *tmp]
    volumes:
      - ./deploy/make-secrets.sh:/make-secrets.sh:ro
      - tokens:/secrets/tokens
      - owner-secrets:/secrets/owner
      - grafana-secrets:/secrets/grafana
      - prometheus-secrets:/secrets/prometheus
    network_mode: none
    restart: "no"

  # Metrics need no token on --metrics-port, so that port is not published.
  gateway:
    <<: *playfold
    command: [playfold, serve, gateway, --host, 0.0.0.0, --port, "8080", --metrics-port, "9180"]
    environment:
      <<: [*settings, *tokens]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["tokens:/secrets/tokens:ro", "gateway-cache:/cache"]
    tmpfs: [*tmp]
    depends_on: &after-kafka-and-setup
      kafka: { condition: service_healthy }
      setup: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8080/readyz"]

  query:
    <<: *playfold
    command: [playfold, serve, query, --host, 0.0.0.0, --port, "8081", --metrics-port, "9181"]
    environment:
      <<: [*settings, *tokens]
    ports: ["127.0.0.1:8081:8081"]
    volumes: ["tokens:/secrets/tokens:ro", "query-cache:/cache"]
    tmpfs: [*tmp]
    depends_on: *after-kafka-and-setup
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8081/readyz"]

  # It publishes no port, so `--scale folder=3` works. Each claims its own part of the cache.
  folder:
    <<: *playfold
    command: [playfold, serve, folder, --host, 0.0.0.0, --port, "8082"]
    environment: *settings
    volumes: ["folder-cache:/cache"]
    tmpfs: [*tmp]
    depends_on: *after-kafka-and-setup
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8082/readyz"]

  runner:
    <<: *playfold
    command: [playfold, serve, runner, --host, 0.0.0.0, --port, "8083"]
    environment:
      <<: *settings
      # Taken from your shell where they are set. No other container gets them.
      ANTHROPIC_API_KEY:
      ANTHROPIC_AUTH_TOKEN:
      ANTHROPIC_BASE_URL:
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
    # For a model on the host. Docker Desktop has this name anyway, and Docker on Linux does not.
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes: ["runner-cache:/cache"]
    tmpfs: [*tmp]
    depends_on: *after-kafka-and-setup
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8083/readyz"]

  # Copies every topic that was added with `playfold source add`.
  sources:
    <<: *playfold
    command: [playfold, serve, ingest, --host, 0.0.0.0, --port, "8084"]
    environment: *settings
    tmpfs: [*cache, *tmp]
    depends_on: *after-kafka-and-setup
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8084/readyz"]

  # One topic in a container of its own. Started only by name, since its playbook and its
  # topic must exist first.
  ingest:
    <<: *playfold
    profiles: [ingest]
    command:
      - playfold
      - ingest
      - ${INGEST_PLAYBOOK:-shop}
      - --topic=${INGEST_TOPIC:-orders}
      - --type=${INGEST_TYPE:-order}
      - --host
      - 0.0.0.0
      - --metrics-port
      - "8084"
    environment: *settings
    tmpfs: [*cache, *tmp]
    depends_on: *after-kafka-and-setup
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *probe, "http://127.0.0.1:8084/readyz"]

  prometheus:
    <<: *container
    image: prom/prometheus:v3.13.1
    group_add: ["10001"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus-secrets:/secrets/prometheus:ro
      - prometheus:/prometheus
    depends_on:
      setup: { condition: service_completed_successfully }

  grafana:
    <<: *container
    image: grafana/grafana:13.2.4
    group_add: ["10001"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_PLUGINS_PREINSTALL_SYNC: yesoreyeram-infinity-datasource@4.1.3
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-secrets:/secrets/grafana:ro
      - grafana:/var/lib/grafana
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      # Its first start downloads a plugin.
      start_period: 5m
      test: [CMD, wget, -q, -O, "-", "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  tokens:
  owner-secrets:
  grafana-secrets:
  prometheus-secrets:
  gateway-cache:
  query-cache:
  folder-cache:
  runner-cache:
  prometheus:
  grafana:
