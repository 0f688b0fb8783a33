# A producer, a learner and two servers, which share the model through a topic:
#     docker compose -f docker/compose.yaml up --build
name: streamkde

x-streamkde: &streamkde
  build:
    context: ..
    dockerfile: docker/Dockerfile
  environment:
    STREAMKDE_BOOTSTRAP_SERVERS: kafka:9092
  depends_on:
    topics:
      condition: service_completed_successfully
  stop_grace_period: 30s

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  topics:
    image: apache/kafka:4.1.1
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092
      --create --if-not-exists --topic segments --partitions 4
    depends_on:
      kafka:
        condition: service_healthy

  producer:
    <<: *streamkde
    command: produce river:ImageSegments --topic segments --rate 100

  learner:
    <<: *streamkde
    command: >-
      consume --topic segments --target label --output predictions --model kafka:model
      --metrics-port 9464 --metrics-host 0.0.0.0
    ports:
      - 127.0.0.1:9464:9464
    restart: on-failure

  # For want of live queries, the servers answer the same records as the learner.
  server:
    <<: *streamkde
    command: serve --topic segments --output answers --model kafka:model
    deploy:
      replicas: 2
    restart: on-failure
