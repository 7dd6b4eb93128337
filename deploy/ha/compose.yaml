# A high-availability group and its load balancer. See docs/deploy.md.
name: sluice-ha

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# No node depends on another, since the group is founded only when all three are up.
x-node: &node
  <<: *hardened
  pull_policy: build
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  environment:
    SLUICE_HA_PEERS: node-1,node-2,node-3
    SLUICE_ADMIN_PASSWORD: ${SLUICE_ADMIN_PASSWORD:?choose the password of admin}
    SLUICE_CLUSTER_SECRET: ${SLUICE_CLUSTER_SECRET:?make one with openssl rand -hex 16, and keep it}
  stop_grace_period: 1m

services:
  node-1:
    <<: *node
    command: [serve, --ha-advertise, node-1]
    volumes: [node-1:/data]
  node-2:
    <<: *node
    command: [serve, --ha-advertise, node-2]
    volumes: [node-2:/data]
  node-3:
    <<: *node
    command: [serve, --ha-advertise, node-3]
    volumes: [node-3:/data]

  balancer:
    <<: *hardened
    image: haproxy:lts
    environment: {NODE_1: node-1, NODE_2: node-2, NODE_3: node-3}
    volumes: [./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro]
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:1883:1883 # MQTT
      - ${PUBLISH_ON:-127.0.0.1}:5672:5672 # AMQP
      - ${PUBLISH_ON:-127.0.0.1}:8000:8000 # MQTT over WebSocket
      - ${PUBLISH_ON:-127.0.0.1}:9000:9000 # REST
      - ${PUBLISH_ON:-127.0.0.1}:55555:55555 # SMF
      - 127.0.0.1:8080:8080 # management

volumes:
  node-1:
  node-2:
  node-3:
