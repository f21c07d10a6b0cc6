# shellcheck shell=bash disable=SC2154 # $dir and the addresses are the caller's
# Makes the new namespaces look like a machine of their own, so the host's stay untouched.

# The kubelet and CNI insist on folders in /var/lib, and even mount points would be litter there.
shadow_var_lib() {
    local folder
    mkdir -p "$dir/var-lib"
    for folder in /var/lib/*/; do
        case $folder in
        /var/lib/kubelet/ | /var/lib/cni/ | /var/lib/containerd/ | /var/lib/docker/) continue ;;
        esac
        mount --rbind -o X-mount.mkdir "$folder" "$dir/var-lib/${folder#/var/lib/}"
    done
    mount --rbind "$dir/var-lib" /var/lib
}

isolate_mounts() {
    # First, because mount keeps its notes there.
    mount --no-mtab -t tmpfs tmpfs /run
    shadow_var_lib
    mount --bind "$dir/logs" /var/log
    mount -t sysfs sysfs /sys
    # Shared among the cluster's own namespaces only: unshare has cut the ties to the host's.
    mount --make-rshared /
}

mount_cgroups_v1() {
    local controllers name
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while IFS=: read -r _ controllers _; do
        name=${controllers#name=}
        mkdir "/sys/fs/cgroup/${name:=unified}"
        case $controllers in
        '') mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
        name=*) mount -t cgroup -o "none,$controllers" cgroup "/sys/fs/cgroup/$name" ;;
        *) mount -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$name" ;;
        esac
    done </proc/self/cgroup
}

# Controllers can be handed down only from a cgroup that holds no process itself.
mount_cgroups_v2() {
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/daemons
    echo $$ >/sys/fs/cgroup/daemons/cgroup.procs
    sed -E 's/[^ ]+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
}

# The kubelet writes these machine-wide settings unless it reads its own values from them.
shield_sysctls() {
    local setting stand_in
    for setting in kernel/panic=10 kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
        kernel/keys/root_maxbytes=25000000 vm/overcommit_memory=1 vm/panic_on_oom=0; do
        stand_in=$(mktemp /run/sysctl.XXXXXX)
        echo "${setting#*=}" >"$stand_in"
        mount --bind "$stand_in" "/proc/sys/${setting%=*}"
    done
}

isolate_network() {
    echo "$NODE_NAME" >/proc/sys/kernel/hostname
    echo 1 >/proc/sys/net/ipv4/ip_forward
    ip link set lo up
}

isolate() {
    local version=v1
    [[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || version=v2
    isolate_mounts
    "mount_cgroups_$version"
    shield_sysctls
    isolate_network
}
