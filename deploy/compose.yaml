# Three nodes and two workers on one machine. In this folder:
#
#   tfsystem keys init --dir .
#   KEYS_OWNER=$(id -u) docker compose up --build --wait
#   export TFSYSTEM_NATS_URL=tls://127.0.0.1:4221,tls://127.0.0.1:4222,tls://127.0.0.1:4223
#   export TFSYSTEM_KEYS=$PWD/keys/provider
name: tfsystem

x-service: &service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  user: "${KEYS_OWNER:?set it to the id of the user who owns ./keys}"
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9310/readyz"]
    interval: 5s
    timeout: 5s
    start_period: 60s

# A node is named after its hostname, which must therefore last.
x-node: &node
  <<: *service
  command:
    - broker
    - --dir=/var/lib/tfsystem/queue
    - --keys=/keys
    - --listen=:4222
    - --cluster-listen=:6222
    - --peers=nats1:6222,nats2:6222,nats3:6222
    - --http=:9310

services:
  nats1:
    <<: *node
    hostname: nats1
    ports: ["127.0.0.1:4221:4222"]
    volumes: ["nats1:/var/lib/tfsystem", "./keys/broker:/keys/broker:ro"]
  nats2:
    <<: *node
    hostname: nats2
    ports: ["127.0.0.1:4222:4222"]
    volumes: ["nats2:/var/lib/tfsystem", "./keys/broker:/keys/broker:ro"]
  nats3:
    <<: *node
    hostname: nats3
    ports: ["127.0.0.1:4223:4222"]
    volumes: ["nats3:/var/lib/tfsystem", "./keys/broker:/keys/broker:ro"]

  worker:
    <<: *service
    command:
      - worker
      - --server=tls://nats1:4222,tls://nats2:4222,tls://nats3:4222
      - --keys=/keys/worker
      - --http=:9310
    volumes: ["./keys/worker:/keys/worker:ro", /tmp] # /tmp holds archives that are read from hosts
    stop_grace_period: 45s # above --drain
    depends_on:
      nats1: {condition: service_healthy}
      nats2: {condition: service_healthy}
      nats3: {condition: service_healthy}
    deploy:
      replicas: 2

  # With --profile drift. The workers then need credentials of their own; see docs/guides/monitoring.md.
  drift:
    <<: *service
    profiles: [drift]
    command:
      - drift
      - --every=5m
      - --server=tls://nats1:4222,tls://nats2:4222,tls://nats3:4222
      - --keys=/keys/provider
      - --http=:9310
    volumes: ["./keys/provider:/keys/provider:ro"]

volumes:
  nats1:
  nats2:
  nats3:
