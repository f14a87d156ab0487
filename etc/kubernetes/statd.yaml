# One statd on each node. See docs/kubernetes.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: statd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: statd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: statd}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      hostPID: true # For the clients' pids, their threads' times and their cgroups.
      automountServiceAccountToken: false
      initContainers:
        - name: directory
          image: statd
          command: ["install", "-d", "-m", "1777", "/run/statd/clients"]
          securityContext: &restricted
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: ["ALL"], add: ["DAC_OVERRIDE"]} # To open every user's segments.
          volumeMounts: &mounts
            - {name: run, mountPath: /run/statd}
            - {name: state, mountPath: /var/lib/statd}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      containers:
        - name: statd
          image: statd
          command: ["statd", "--dir", "/run/statd", "--state-dir", "/var/lib/statd",
                    "--http", ":9464", "--set", "http.users=all"]
          ports:
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          securityContext: *restricted
          volumeMounts: *mounts
      volumes:
        - {name: run, hostPath: {path: /run/statd, type: DirectoryOrCreate}}
        - {name: state, hostPath: {path: /var/lib/statd, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
