#!/usr/bin/env bash
# Installs the brokers that Sluice is compared with into a folder, and starts none.
# It needs Go and micromamba, and skips what is there already.
set -euo pipefail
mkdir -p "$1"
cd "$1"

[ -x nats-server ] || GOBIN=$PWD go install github.com/nats-io/nats-server/v2@v2.15.3
[ -x mosquitto/sbin/mosquitto ] || micromamba create --yes --quiet --prefix "$PWD/mosquitto" --channel conda-forge 'mosquitto=2'
[ -x rabbitmq/bin/rabbitmq-server ] || micromamba create --yes --quiet --prefix "$PWD/rabbitmq" --channel conda-forge 'rabbitmq-server=4.2'

# mochi's example server takes its addresses from flags. Go names a program after its folder.
if [ ! -x mochi ]; then
  GOBIN=$PWD go install github.com/mochi-mqtt/server/v2/cmd@v2.7.9
  mv cmd mochi
fi
