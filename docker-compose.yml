# Start:      docker compose up
# Get a key:  docker compose exec fencepost fencepost admin project create main
# Settings:   copy .env.example to .env
name: fencepost

services:
  fencepost:
    build: .
    command: [serve]
    env_file:
      - compose.env
      - path: .env
        required: false
    environment:
      FENCEPOST_PUBLIC_URL: ${FENCEPOST_PUBLIC_URL:-http://localhost:8080}
      FENCEPOST_SMTP_URL: ${FENCEPOST_SMTP_URL:-}
      FENCEPOST_MAIL_FROM: ${FENCEPOST_MAIL_FROM:-}
    ports:
      - ${PUBLISH:-127.0.0.1:8080}:8080
    volumes:
      - postgres-socket:/var/run/postgresql:ro
    depends_on:
      postgres:
        condition: service_healthy
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8080/readyz"]
      interval: 5s
      timeout: 3s
      start_period: 30s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  postgres:
    image: postgres:18
    # Any user of this machine can reach a container's address. So the only way in is the socket,
    # which needs no password.
    network_mode: none
    environment:
      POSTGRES_USER: fencepost
      POSTGRES_DB: fencepost
      # The image insists on a password for a new volume. This gives it a random one that nobody keeps.
      POSTGRES_PASSWORD_FILE: /proc/sys/kernel/random/uuid
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
    volumes:
      - postgres:/var/lib/postgresql
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # Over the container's own loopback: while it sets up a new volume, the image runs a server on
      # its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=fencepost]
      interval: 5s
      timeout: 3s
      start_period: 60s
    restart: unless-stopped

  # Catches sign-up mail, and shows it at http://localhost:8025.
  mailpit:
    image: axllent/mailpit:v1.30
    profiles: [mailpit]
    ports:
      - 127.0.0.1:8025:8025
    restart: unless-stopped

volumes:
  postgres:
  postgres-socket:
