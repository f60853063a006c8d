# A server, PostgreSQL, and workers that share both it and the data directory.
x-shared: &shared
  build: .
  volumes: ["data:/data"]
  restart: unless-stopped
  depends_on:
    database: {condition: service_healthy}

x-store: &store
  LEASTWISE_DATABASE_URL: postgresql://leastwise@database/leastwise
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}

services:
  leastwise:
    <<: *shared
    ports: ["127.0.0.1:8000:8000"]
    environment:
      <<: *store
      LEASTWISE_TOKEN: ${LEASTWISE_TOKEN:?choose a token}
      LEASTWISE_PUBLIC_URL: ${LEASTWISE_PUBLIC_URL:-}
      LEASTWISE_WORKERS: 1

  worker:
    <<: *shared
    command: worker
    environment: *store
    healthcheck: {disable: true}
    deploy: {replicas: 2}

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: leastwise
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username leastwise
      interval: 2s
      retries: 30

volumes:
  data:
  database:
