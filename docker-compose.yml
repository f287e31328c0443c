# `docker compose up`, then open the one-time link that `web` prints.
# Providers' keys and ROUTEPROOF_* settings go in a `.env` file beside this one.
name: routeproof

x-image: &image
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  logging: &logging
    driver: local # It rotates.

x-routeproof: &routeproof
  <<: *image
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    ROUTEPROOF_HOME: /data # Shared, so that every service has the same secret key.
    ROUTEPROOF_DATABASE_URL: postgresql://routeproof@postgres:5432/routeproof
    ROUTEPROOF_DATABASE_PASSWORD_FILE: /passwords/postgres
    ROUTEPROOF_REDIS_URL: redis://redis:6379/0
    ROUTEPROOF_REDIS_PASSWORD_FILE: /passwords/redis
    ROUTEPROOF_HEARTBEAT_FILE: /tmp/heartbeat
  volumes: ["data:/data", "passwords:/passwords:ro"]

x-celery: &celery
  <<: *routeproof
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD-SHELL, "find /tmp/heartbeat -mmin -2 | grep -q heartbeat"]
    interval: 15s
    start_period: 60s

services:
  web:
    <<: *routeproof
    command: [routeproof, serve, --host, 0.0.0.0, --port, "8000", --workers, "${WEB_WORKERS:-2}"]
    ports: ["${WEB_ADDRESS:-127.0.0.1:8000}:8000"]
    depends_on:
      migrate: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)
      interval: 15s
      timeout: 5s
      start_period: 60s

  worker:
    <<: *celery
    command: [routeproof, worker]

  beat:
    <<: *celery
    command: [routeproof, beat]

  migrate:
    <<: *routeproof
    restart: "no"
    command: [routeproof, migrate, --no-input]
    depends_on:
      postgres: {condition: service_healthy}

  passwords: # Makes them on the first start, and leaves them alone afterwards.
    <<: *image
    network_mode: none
    command: [python, -m, controlplane.home, /passwords/postgres, /passwords/redis]
    volumes: ["passwords:/passwords"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    logging: *logging
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: routeproof
      POSTGRES_PASSWORD_FILE: /passwords/postgres
    volumes: ["postgres:/var/lib/postgresql/data", "passwords:/passwords:ro"]
    depends_on:
      passwords: {condition: service_completed_successfully}
    healthcheck:
      # Over TCP, which the image's first-run setup does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, routeproof]
      interval: 2s
      retries: 60

  redis: # It only delivers, so it keeps nothing on disk.
    image: redis:7
    restart: unless-stopped
    logging: *logging
    command:
      - sh
      - -c
      - exec docker-entrypoint.sh redis-server --save '' --requirepass "$$(cat /passwords/redis)"
    tmpfs: [/data]
    volumes: ["passwords:/passwords:ro"]
    depends_on:
      passwords: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD-SHELL, 'REDISCLI_AUTH="$$(cat /passwords/redis)" redis-cli ping | grep -q PONG']
      interval: 2s
      retries: 60

volumes:
  data:
  passwords:
  postgres:
