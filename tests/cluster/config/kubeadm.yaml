# kubeadm only makes the certificates and the kubeconfig files.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $CONTROL_IP}
nodeRegistration: {name: $NODE_NAME, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.0
certificatesDir: $CLUSTER/pki
encryptionAlgorithm: ECDSA-P256
