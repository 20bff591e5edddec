# The daemon, which runs the cameras, with Prometheus and Grafana, on this machine's loopback only. See docs/deployment.md.
name: rlrc

x-locked-down: &locked-down
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  rlrc:
    <<: *locked-down
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: rlrc
    read_only: true
    tmpfs: [/tmp]
    # Any other variables of `rlrc serve`, such as RLRC_MQTT.
    env_file: [{path: rlrc.env, required: false}]
    environment:
      RLRC_ADMIN_TOKEN: ${RLRC_TOKEN:?set RLRC_TOKEN in deploy/.env}
      # For commands that are run in the container.
      RLRC_TOKEN: ${RLRC_TOKEN}
      # Plain text reaches only the other containers and loopback. Set up TLS before publishing more widely.
      RLRC_BEHIND_TLS_PROXY: "true"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8551:8551"]
    volumes: ["data:/data"]
    stop_grace_period: 20s
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8551/readyz"]
      start_period: 30s

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    <<: *locked-down
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD in deploy/.env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/rlrc.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  data:
  prometheus:
  grafana:
