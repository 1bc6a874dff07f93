# One gateway on SQLite, behind Caddy. See docs/docker.md.
name: antiphon

services:
  gateway:
    build: {context: .., dockerfile: docker/Dockerfile}
    command: [serve, /app/antiphon.yaml]
    hostname: gateway  # part of its id, by which it finds its own work after a restart
    env_file: .env
    environment:
      ANTIPHON_API_KEY: ${ANTIPHON_API_KEY:?set it in .env}
      ANTIPHON_PUBLIC_URL: https://${DOMAIN:?set it in .env}
      ANTIPHON_PUBLIC_ADDRESS: ${ANTIPHON_PUBLIC_ADDRESS:?set it in .env}
      ANTIPHON_TRUSTED_PROXIES: ${SUBNET:-172.30.87}.2
      ANTIPHON_WEBRTC_PORTS: 20000-20099
    # WebRTC's audio does not pass Caddy. Callers are told these ports, so they must map one to one.
    ports: ["0.0.0.0:20000-20099:20000-20099/udp"]
    networks:
      default: {ipv4_address: "${SUBNET:-172.30.87}.11"}
    volumes: [./app:/app:ro, data:/data, models:/models]
    depends_on: [caddy]  # so that Caddy stops last, and carries the calls that are draining
    stop_grace_period: 80s  # ANTIPHON_DRAIN_SECONDS, and 20 more
    restart: unless-stopped
    init: true
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]

  caddy:
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN}
      GATEWAYS: ${SUBNET:-172.30.87}.11:8000
      HEALTH_PATH: /healthz  # with nowhere else to go, let the gateway refuse calls itself
    # IPv4 only: Docker would pass on every IPv6 visitor under one address, and limits are by address.
    ports: ["0.0.0.0:80:80", "0.0.0.0:443:443"]
    networks:
      default: {ipv4_address: "${SUBNET:-172.30.87}.2"}
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]
    restart: unless-stopped

# Addresses are fixed because trust goes by them. Other containers get theirs from ip_range.
networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.30.87}.0/24
          ip_range: ${SUBNET:-172.30.87}.128/25

volumes:
  certificates:
  data:
  models:
