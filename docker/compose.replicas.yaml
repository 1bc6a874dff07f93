# On top of compose.yaml: PostgreSQL, a second gateway, a worker and coturn. See docs/docker.md.
x-database: &database
  ANTIPHON_DATABASE_URL: postgresql://antiphon:${POSTGRES_PASSWORD:?set it in .env}@postgres/antiphon

x-gateway: &gateway
  <<: *database
  ANTIPHON_RUN_CONSULTATIONS: "false"
  ANTIPHON_ICE_SERVERS: turn:${DOMAIN}:3478, turn:${DOMAIN}:3478?transport=tcp
  ANTIPHON_TURN_SECRET: ${ANTIPHON_TURN_SECRET:?set it in .env}

x-needs: &needs
  postgres: {condition: service_healthy}
  coturn: {condition: service_started}

services:
  gateway:
    environment: *gateway
    depends_on: *needs

  # Not `--scale`: a call's audio finds its replica by port, so each needs a range of its own.
  gateway-2:
    extends: {file: compose.yaml, service: gateway}
    hostname: gateway-2
    environment:
      <<: *gateway
      ANTIPHON_WEBRTC_PORTS: 20100-20199
    ports: !override ["0.0.0.0:20100-20199:20100-20199/udp"]
    networks:
      default: {ipv4_address: "${SUBNET:-172.30.87}.12"}
    volumes: [data-2:/data]
    depends_on: *needs

  worker:
    extends: {file: compose.yaml, service: gateway}
    command: [worker, /app/antiphon.yaml]
    hostname: worker
    environment: *database
    ports: !override []
    networks:
      default: {ipv4_address: "${SUBNET:-172.30.87}.21"}
    volumes: [data-worker:/data]
    depends_on: !override
      postgres: {condition: service_healthy}

  caddy:
    environment:
      GATEWAYS: ${SUBNET:-172.30.87}.11:8000 ${SUBNET:-172.30.87}.12:8000
      HEALTH_PATH: /readyz

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: antiphon
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    # By TCP, since the server that sets up a new database listens only on a socket.
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=antiphon]
      interval: 5s
      start_period: 1m
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped

  # Its relays face the gateways on this network, so none of their ports is published.
  coturn:
    image: coturn/coturn:4
    entrypoint: [turnserver]  # the image's own passes each argument through a shell
    command:
      - -c
      - /etc/coturn/turnserver.conf
      - --realm=${DOMAIN}
      - --static-auth-secret=${ANTIPHON_TURN_SECRET}
      - --listening-ip=${SUBNET:-172.30.87}.3
      - --relay-ip=${SUBNET:-172.30.87}.3
      - --allowed-peer-ip=${SUBNET:-172.30.87}.11-${SUBNET:-172.30.87}.12
    ports: ["0.0.0.0:3478:3478", "0.0.0.0:3478:3478/udp"]
    networks:
      default: {ipv4_address: "${SUBNET:-172.30.87}.3"}
    volumes: [./turnserver.conf:/etc/coturn/turnserver.conf:ro]
    restart: unless-stopped

volumes:
  data-2:
  data-worker:
  postgres:
