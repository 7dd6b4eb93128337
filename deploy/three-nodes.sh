#!/bin/sh
# Runs three nodes on this machine until Ctrl-C: three-nodes.sh KIND [flags of sluice serve]
# KIND is the first word of the flag that names the peers, as in --ha-peers.
# Their data stays in bin/KIND. NODES has other addresses; macOS needs each as an alias of lo0.
set -eu
kind=$1
shift
nodes=${NODES:-127.0.0.1 127.0.0.2 127.0.0.3}
peers=$(echo "$nodes" | tr ' ' ,)
folder=bin/$kind
# Commands find a group's leader in a list. Each member of a cluster has figures of its own.
if [ "$kind" = ha ]; then hosts=$peers; else hosts=${nodes%% *}; fi

mkdir -p "$folder"
[ -s "$folder/secret" ] || (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >"$folder/secret")
SLUICE_CLUSTER_SECRET=$(cat "$folder/secret")
export SLUICE_CLUSTER_SECRET

# A terminal's Ctrl-C reaches the nodes by itself, and a second signal would end them at once.
pids=
trap 'wait; exit 0' INT
trap 'kill $pids 2>/dev/null || true; wait; exit 0' TERM HUP
for node in $nodes; do
	log=$folder/$node.pipe
	rm -f "$log" && mkfifo "$log"
	(trap '' INT && while IFS= read -r line; do printf '%s  %s\n' "$node" "$line"; done <"$log") &
	bin/sluice serve --listen "$node" --data "$folder/$node" "--$kind-peers" "$peers" "$@" >"$log" 2>&1 &
	pids="$pids $!"
	echo "$node is process $!, with its console at http://$node:8080"
done
cat <<END

In another terminal:
  export SLUICE_HOST=$hosts SLUICE_URL=smf://$peers SLUICE_DATA=$folder/${nodes%% *}
  bin/sluice $kind status
To bring a node back after killing it:
  SLUICE_CLUSTER_SECRET=\$(cat $folder/secret) bin/sluice serve --listen NODE --data $folder/NODE --$kind-peers $peers $*

END
wait
