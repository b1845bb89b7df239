apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tensorhold
spec:
  serviceName: tensorhold
  # Each replica would be a server of its own, with its own arrays.
  replicas: 1
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # 10 seconds for calls in progress, and then time for two snapshots of full memory at
      # 200 MB/s: one that is under way, and the last.
      terminationGracePeriodSeconds: 180
      # They would be variables named TENSORHOLD_*, as the server's flags are.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tensorhold
          image: tensorhold:cpu
          args:
            - --token-file=/etc/tensorhold/tokens
            - --log-format=json
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: health, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "4", memory: 16Gi}
            limits: {memory: 16Gi}
          # The server listens once it has restored its snapshot.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, since a restart may cost the writes since the last snapshot.
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secret, mountPath: /etc/tensorhold, readOnly: true}
      volumes:
        - name: secret
          secret: {secretName: tensorhold, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Three times the memory: the snapshot, the dead part of its shards, and the next one.
        resources:
          requests: {storage: 48Gi}
