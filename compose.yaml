# One container, with SQLite.
services:
  leastwise:
    build: .
    ports: ["127.0.0.1:8000:8000"]
    environment:
      LEASTWISE_TOKEN: ${LEASTWISE_TOKEN:?choose a token}
      LEASTWISE_PUBLIC_URL: ${LEASTWISE_PUBLIC_URL:-}
    volumes: ["data:/data"]
    restart: unless-stopped

volumes:
  data:
