apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
authentication: {x509: {clientCAFile: $CLUSTER/pki/ca.crt}, webhook: {enabled: true}}
authorization: {mode: Webhook}
clusterDNS: [$CONTROL_IP]
clusterDomain: cluster.local
resolvConf: ""
seccompDefault: true
volumePluginDir: /run/volume-plugins
# The host's swap and a full disk of its own are no reason to refuse pods or drop images.
failSwapOn: false
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
# Lowering an OOM score takes CAP_SYS_RESOURCE, which some CI machines withhold from root.
oomScoreAdj: 0
