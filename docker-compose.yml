# Kafka, workers, a sample sender and the live page. See docs/operations.md.
#
#   docker compose up --build --scale worker=2
#   docker compose exec watch cat token        # then open http://localhost:8710

name: stridula

x-stridula: &stridula
  build: .
  init: true
  cap_drop: [ALL]
  restart: unless-stopped
  volumes:
    - sample:/sample:ro

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9092
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${KAFKA_PORT:-9092},INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/19092"]
      interval: 3s
      start_period: 60s

  # Trains a model on synthetic crickets and makes a recording of others, then exits.
  sample:
    <<: *stridula
    restart: "no"
    entrypoint: [python, /src/docker/sample.py, /sample]
    volumes:
      - sample:/sample

  worker:
    <<: *stridula
    command: [worker]
    environment:
      STRIDULA_BROKER: kafka:19092
      STRIDULA_MODEL: /sample/crickets.stridula
      STRIDULA_METRICS_PORT: 9410
    depends_on: &prepared
      kafka: {condition: service_healthy}
      sample: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen('http://127.0.0.1:9410/ready')
      interval: 10s
      start_period: 60s

  # Plays the recording in real time; each restart plays it again as a new run.
  sender:
    <<: *stridula
    command: [send, /sample/meadow.wav, --stream, synthetic-meadow, --speed, "1"]
    environment:
      STRIDULA_BROKER: kafka:19092
    depends_on: *prepared

  # A published port needs a token. The first start makes one.
  watch:
    <<: *stridula
    entrypoint:
      - sh
      - -c
      - |
        test -s token || (umask 077; python -c 'import secrets; print(secrets.token_hex())' > token)
        STRIDULA_TOKEN=$$(cat token) exec stridula watch
    environment:
      STRIDULA_BROKER: kafka:19092
      STRIDULA_HOST: 0.0.0.0
      STRIDULA_PORT: 8710
    ports:
      - 127.0.0.1:8710:8710
    volumes:
      - page:/data
    depends_on:
      kafka: {condition: service_healthy}

volumes:
  kafka:
  page:
  sample:
