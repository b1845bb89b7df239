# The server, Prometheus and Grafana, on this machine's loopback. docs/deploy.md says how to start.
name: tensorhold

services:
  tensorhold:
    image: tensorhold:cpu
    build:
      context: ..
      target: cpu
    environment:
      TENSORHOLD_TOKEN_FILE: /run/secrets/tokens
    secrets: [tokens]
    volumes: ["data:/data"]
    ports: ["127.0.0.1:50051:50051"]
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    # Calls get 10 seconds, and the last snapshot the rest.
    stop_grace_period: 10m

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/tensorhold.json
    volumes: ["./grafana:/etc/grafana/provisioning:ro"]
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]
    restart: unless-stopped

secrets:
  tokens:
    file: ./secrets/tokens

volumes:
  data:
  prometheus:
