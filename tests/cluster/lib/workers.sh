# shellcheck shell=bash disable=SC2154 # $cluster and the functions on $dir are the caller's
# The verbs on workers. A worker's folder is laid out as the cluster's own, which is node1's.
# Its PID namespace lies inside node1's, so that node1 sees every process, and outlasts them.

choose_worker() {
    [[ ${1:-} =~ ^node[2-9]$ ]] || die "name a worker, from node2 to node9"
    name_node "$1"
    dir=$cluster/workers/$1
}

workers() {
    [[ ! -d $cluster/workers ]] || ls "$cluster/workers"
}

on_node1() {
    dir=$cluster on_node "$@"
}

worker_add() {
    local node1
    node1=$(dir=$cluster node_pid) || die "no cluster is running in $cluster"
    ! node_pid >/dev/null || die "$NODE_NAME is running"
    mkdir -p "$dir/logs"
    rm -f "$dir/ready"
    : >"$dir/cgroups"
    trap 'show_logs; worker_kill' EXIT
    cgroups_create
    start_node nsenter --target "$node1" --pid
    nsenter --target "$node1" --net \
        ip link add "$NODE_NAME" type veth peer name eth0 netns "$(node_pid)"
    worker_reconnect
    await_ready
    trap - EXIT
}

worker_disconnect() {
    on_node1 ip link set "$NODE_NAME" down
}

worker_reconnect() {
    routes_to_worker | on_node1 ip -batch -
}

# The cable goes first, or its kernel would close its connections politely.
worker_kill() {
    [[ -d $dir ]] || die "there is no $NODE_NAME"
    on_node1 ip link delete "$NODE_NAME" 2>/dev/null || true
    stop_node
}

# Kubernetes would take a minute to notice that the pods of a deleted node are gone.
worker_remove() {
    [[ -d $dir ]] || return 0
    worker_kill
    on_node1 kubectl delete node "$NODE_NAME" --ignore-not-found >/dev/null
    on_node1 kubectl delete pods --all-namespaces --field-selector "spec.nodeName=$NODE_NAME" \
        --force --wait=false &>/dev/null
    rm -rf --one-file-system "$dir"
}
