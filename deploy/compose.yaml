# One broker. See docs/deploy.md.
name: sluice

services:
  sluice:
    image: sluice
    pull_policy: build
    build: {context: .., dockerfile: deploy/Dockerfile}
    environment:
      SLUICE_ADMIN_PASSWORD: ${SLUICE_ADMIN_PASSWORD:?choose the password of admin}
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:1883:1883 # MQTT
      - ${PUBLISH_ON:-127.0.0.1}:5672:5672 # AMQP
      - ${PUBLISH_ON:-127.0.0.1}:8000:8000 # MQTT over WebSocket
      - ${PUBLISH_ON:-127.0.0.1}:9000:9000 # REST
      - ${PUBLISH_ON:-127.0.0.1}:55555:55555 # SMF
      - 127.0.0.1:8080:8080 # management
    volumes: [data:/data]
    healthcheck:
      test: [CMD, sluice, vpn, list, -q]
      interval: 10s
      start_period: 10m
    restart: unless-stopped
    stop_grace_period: 1m
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
