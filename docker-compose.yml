# One service on SQLite:    docker compose up --build
# PostgreSQL and workers:   docker compose --profile postgres up --build --scale worker=3
#
# Both need RSVR_API_KEY in the environment; the second also needs POSTGRES_PASSWORD.

x-rsvr: &rsvr
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-keys: &keys
  RSVR_API_KEY: ${RSVR_API_KEY:?set it to a long random string}
  RSVR_PREDICT_KEY: ${RSVR_PREDICT_KEY:-}

x-database: &database
  RSVR_DATABASE_URL: postgresql://rsvr@postgres/rsvr
  PGPASSWORD: ${POSTGRES_PASSWORD:-}

x-ports: &ports
  - "127.0.0.1:${PORT:-8000}:8000"

services:
  rsvr:
    <<: *rsvr
    profiles: [sqlite] # The default, by .env.
    environment: *keys
    ports: *ports
    volumes: ["sqlite:/data"]

  postgres:
    image: postgres:17
    profiles: [postgres]
    restart: unless-stopped
    environment:
      POSTGRES_USER: rsvr
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-} # PostgreSQL refuses to start if it is empty.
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rsvr]
      interval: 2s
      retries: 30

  api:
    <<: *rsvr
    profiles: [postgres]
    command: [serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: [*keys, *database]
    ports: *ports
    depends_on: &after-postgres
      postgres: { condition: service_healthy }

  worker:
    <<: *rsvr
    profiles: [postgres]
    command: [worker]
    environment: *database
    healthcheck: { disable: true } # It has no port. The API's /ready tells whether workers are alive.
    depends_on: *after-postgres

volumes:
  sqlite:
  postgres:
