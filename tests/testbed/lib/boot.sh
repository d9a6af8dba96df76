# shellcheck shell=bash
# Starts the cluster. Everything here runs inside the sandbox, through call_inside.

# daemon NAME CMD...
daemon() {
  setsid "${@:2}" </dev/null >"$LOGS/$1.log" 2>&1 &
  echo $! >"$CLUSTER/pids/$1"
}

# await WHAT CMD...: waits for CMD to succeed, and gives up if a daemon exits.
await() {
  local file
  wait_for "$1" 90 succeeded_or_lost_daemon "${@:2}"
  for file in "$CLUSTER"/pids/*; do
    [[ -d /proc/$(<"$file") ]] || die "${file##*/} exited; see $LOGS/${file##*/}.log"
  done
}

succeeded_or_lost_daemon() {
  local file
  for file in "$CLUSTER"/pids/*; do
    [[ -d /proc/$(<"$file") ]] || return 0
  done
  "$@"
}

# The only interface is the pod bridge, and there is no default route.
prepare_network() {
  hostname "$NODE"
  ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add "$NODE_IP/${POD_CIDR#*/}" dev cni0
  ip link set cni0 up
  ip route add "$SERVICE_CIDR" dev cni0
}

prepare_mounts() {
  local hierarchies point controllers
  # The node's programs have paths under these three built in.
  mount -nt tmpfs -o mode=755 tmpfs /run
  mkdir -p "$CLUSTER/lib" "$LOGS/node"
  mount --bind "$CLUSTER/lib" /var/lib
  mount --bind "$LOGS/node" /var/log
  # Volumes that the kubelet mounts must reach containerd.
  mount --make-shared /var/lib

  # Mounted afresh, each hierarchy is rooted at the sandbox's own cgroup.
  hierarchies=$(cgroup_hierarchies)
  umount --lazy /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r point controllers _; do
    mkdir "$point"
    if [[ $controllers == v2 ]]; then
      mount -t cgroup2 cgroup2 "$point"
    else
      mount -t cgroup -o "$controllers" cgroup "$point"
    fi
    make_cgroup "$point/daemons"
    echo 0 >"$point/daemons/cgroup.procs"
  done <<<"$hierarchies"
  # The daemons weigh as much as all pods together.
  echo $((NODE_CPUS * 1024)) >/sys/fs/cgroup/cpu/daemons/cpu.shares

  # Kernel settings are read-only, but for those of this network namespace.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  echo 1 >/proc/sys/net/ipv4/ip_forward
  echo 1 >/proc/sys/net/bridge/bridge-nf-call-iptables
}

# overlay_file PATH: hides PATH behind a file that holds standard input.
overlay_file() {
  local file
  file=$(mktemp --tmpdir=/run)
  cat >"$file"
  mount --bind "$file" "$1"
}

# Runs in a mount namespace of its own, where the kubelet finds the kernel
# settings that it insists on and a machine as large as the node advertises.
run_kubelet() {
  local setting meminfo
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    overlay_file "/proc/sys/${setting%=*}" <<<"${setting#*=}"
  done
  # The host's out-of-memory kills are not this node's events.
  mount --bind /dev/null /dev/kmsg

  meminfo=$(sed "s/^MemTotal:.*/MemTotal: $((NODE_MEMORY_GIB * 1024 * 1024)) kB/" /proc/meminfo)
  overlay_file /proc/meminfo <<<"$meminfo"
  # CPUs that have no topology are counted, but stay out of cpusets.
  mount -t tmpfs tmpfs /sys/devices/system
  seq --format /sys/devices/system/cpu/cpu%.0f 0 $((NODE_CPUS - 1)) | xargs mkdir -p

  exec kubelet --config "$CLUSTER/kubelet.yaml" --kubeconfig "$CLUSTER/kubelet.kubeconfig" --node-ip "$NODE_IP"
}

start_control_plane() {
  local pki=$CLUSTER/pki
  daemon etcd etcd --data-dir "$CLUSTER/etcd" --unsafe-no-fsync --logger zap \
    --heartbeat-interval 20 --election-timeout 200 \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380
  await etcd is_listening 2379
  # The two feature gates that are turned off need a newer etcd.
  daemon kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --feature-gates SizeBasedListCostEstimate=false \
    --advertise-address "$NODE_IP" --service-cluster-ip-range "$SERVICE_CIDR" \
    --authorization-mode Node,RBAC --client-ca-file "$pki/ca.crt" --allow-privileged \
    --tls-cert-file "$pki/server.crt" --tls-private-key-file "$pki/server.key" \
    --service-account-issuer https://kubernetes.default.svc.cluster.local \
    --service-account-key-file "$pki/service-accounts.crt" \
    --service-account-signing-key-file "$pki/service-accounts.key" \
    --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key" \
    --kubelet-certificate-authority "$pki/ca.crt" --kubelet-preferred-address-types InternalIP \
    --audit-policy-file "$CLUSTER/audit-policy.yaml" --audit-log-path "$LOGS/audit.log"
  await "the API server" kubectl get --raw /readyz
  daemon kube-controller-manager kube-controller-manager --leader-elect=false --secure-port 0 \
    --kubeconfig "$CLUSTER/kube-controller-manager.kubeconfig" --use-service-account-credentials \
    --service-account-private-key-file "$pki/service-accounts.key" --root-ca-file "$pki/ca.crt" \
    --flex-volume-plugin-dir "$CLUSTER/volume-plugins" --feature-gates WatchListClient=false
  daemon kube-scheduler kube-scheduler --leader-elect=false --secure-port 0 \
    --kubeconfig "$CLUSTER/kube-scheduler.kubeconfig"
}

start_node() {
  # shellcheck disable=SC2016
  daemon kubelet unshare --mount --propagation unchanged bash -c 'source "$1"; run_kubelet' kubelet "$SELF"
  daemon kube-proxy kube-proxy --config "$CLUSTER/kube-proxy.yaml"
  daemon coredns coredns -conf "$CLUSTER/Corefile"
  await "the node" node_is_schedulable
  await kube-proxy is_listening 443 "$API_SERVICE_IP"
  await "cluster DNS" dns_is_ready
  if ((NODE_GPUS)); then
    local gpus="{\"nvidia.com/gpu\": \"$NODE_GPUS\"}"
    kubectl patch node "$NODE" --subresource status --patch \
      "{\"status\": {\"capacity\": $gpus, \"allocatable\": $gpus}}" >/dev/null
  fi
}

# is_listening PORT [ADDRESS]
is_listening() { timeout 1 bash -c ": </dev/tcp/${2:-127.0.0.1}/$1"; }

node_is_schedulable() {
  [[ $(kubectl get node "$NODE" --output 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}') == True ]]
}

dns_is_ready() (
  exec 3<>/dev/tcp/127.0.0.1/8181
  printf 'GET /ready HTTP/1.0\r\n\r\n' >&3
  grep -q '200 OK' <&3
)

boot() {
  local importer
  prepare_network
  if [[ $(mode) == full ]]; then
    prepare_mounts
    build_pause_image
    daemon containerd containerd --config "$CLUSTER/containerd.toml"
    await containerd ctr version
    import_images &
    importer=$!
    start_control_plane
    start_node
    wait "$importer" || die "importing the images failed"
  else
    start_control_plane
  fi
  await "the controllers" kubectl get serviceaccount/default configmap/kube-root-ca.crt
}
