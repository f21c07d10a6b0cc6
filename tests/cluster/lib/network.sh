# shellcheck shell=bash disable=SC2034 # the callers read these
# The network is a star: each worker has a cable to node1, which routes between them.

CONTROL_IP=192.0.2.10
CLUSTER_CIDR=10.244.0.0/16
SERVICE_CIDR=10.96.0.0/16
# An address that takes every packet and answers none.
SINK_IP=192.0.2.254

# Sets the name and the addresses of node1 to node9.
name_node() {
    NODE_NAME=$1
    NODE_IP=192.0.2.$((${1#node} + 9))
    POD_CIDR=10.244.$((${1#node} - 1)).0/24
}

# Service addresses need a default route. This one leads to a cable with nothing on its far end.
wire_control_plane() {
    ip -batch - <<END
link add eth0 up type veth peer name nowhere
link set nowhere up
address add $NODE_IP/24 dev eth0
route add default dev eth0
neighbour add $SINK_IP lladdr 02:00:00:00:00:01 dev eth0
END
}

wire_worker() {
    until ip link show eth0 &>/dev/null; do sleep 0.05; done
    ip -batch - <<END
link set eth0 up
address add $NODE_IP/32 dev eth0
route add default via $CONTROL_IP dev eth0 onlink
END
}

# For `ip -batch` on node1. While the cable is down the sink's routes apply, so that the worker
# falls silent, as in a cloud, and is not reported unreachable.
routes_to_worker() {
    cat <<END
link set $NODE_NAME up
route replace $NODE_IP dev $NODE_NAME src $CONTROL_IP
route replace $POD_CIDR via $NODE_IP dev $NODE_NAME src $CONTROL_IP
route replace $NODE_IP via $SINK_IP dev eth0 metric 1
route replace $POD_CIDR via $SINK_IP dev eth0 metric 1
END
}
