# A hub and one NVIDIA worker. First, as the user with id 1000: mkdir hub && ./make-secrets.sh hub/secrets server HOST
name: clfarm

x-clfarm: &clfarm
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped
  depends_on: [server]

services:
  server:
    image: valkey/valkey:8
    user: "1000"
    command: [valkey-server, /etc/valkey.conf]
    working_dir: /data
    restart: unless-stopped
    ports: ["6379:6379"]
    volumes:
      - ./valkey.conf:/etc/valkey.conf:ro
      - ./hub:/data

  serve:
    <<: *clfarm
    # The dashboard's token is in /home/clfarm/web.token.
    command: [serve, --metrics, "0.0.0.0:9464", --web, "0.0.0.0:8470", --web-url, "http://localhost:8470"]
    ports: ["127.0.0.1:9464:9464", "127.0.0.1:8470:8470"]
    environment:
      CLFARM_URL: rediss://client@server?ssl_ca_certs=/run/secrets/ca
      CLFARM_PASSWORD_FILE: /run/secrets/client-password
      CLFARM_NOTIFY: ${CLFARM_NOTIFY:-}
    secrets: [ca, client-password]
    volumes:
      - history:/home/clfarm
      - ./nightly.toml:/plans/nightly.toml:ro

  worker:
    <<: *clfarm
    # A container's host name changes, and each new name would be a new unit on the roster.
    command: [worker, --name, "${CLFARM_WORKER:-compose}", --device, gpu]
    environment:
      CLFARM_URL: rediss://worker@server?ssl_ca_certs=/run/secrets/ca
      CLFARM_PASSWORD_FILE: /run/secrets/worker-password
    secrets: [ca, worker-password]
    volumes:
      - caches:/home/clfarm
    # For AMD or Intel, compose.dri.yaml replaces this.
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

secrets:
  ca:
    file: hub/secrets/ca.crt
  client-password:
    file: hub/secrets/client.password
  worker-password:
    file: hub/secrets/worker.password

volumes:
  history:
  caches:
