# The whole stack on one machine. The page is at http://127.0.0.1:8470, and its password is the token.
#   HEAPWATCH_TOKEN=$(openssl rand -hex 16) GC_LOGS=/var/log/gc docker compose -f deploy/compose.yaml up --build
name: heapwatch

x-role: &role
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}

x-addresses: &addresses
  HEAPWATCH_KAFKA: kafka:9092
  HEAPWATCH_REDIS: redis://redis:6379

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "localhost:9092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [--appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  agent:
    <<: *role
    command: [agent, --watch, "/logs/**/*.log*"]
    # Root in the host's process namespace, to find other users' and other containers' runtimes.
    user: "0"
    pid: host
    uts: host
    cgroup: host
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE, SYS_PTRACE]
    # The default profile lets it read only processes that have the same one.
    security_opt: ["apparmor=unconfined"]
    environment: *addresses
    volumes: ["agent:/var/lib/heapwatch", "${GC_LOGS:?name a folder of GC logs}:/logs:ro"]

  worker:
    <<: *role
    command: [worker]
    environment: *addresses

  server:
    <<: *role
    command: [server, --listen, "0.0.0.0:8470"]
    environment:
      <<: *addresses
      HEAPWATCH_TOKEN: ${HEAPWATCH_TOKEN:?choose a token}
      HEAPWATCH_EXTERNAL_URL: http://127.0.0.1:8470
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["history:/var/lib/heapwatch"]

volumes: {agent: {}, history: {}, kafka: {}, redis: {}}
