# A learner with a standby, and two servers. None needs a disk that lasts.
# Build and push the image, put its name below, and then:
#     kubectl create secret generic streamkde-client --from-file=client.toml
#     kubectl apply -f docker/kubernetes.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamkde
data:
  STREAMKDE_BOOTSTRAP_SERVERS: kafka:9092
  STREAMKDE_CONFIG: /etc/streamkde/client.toml
  STREAMKDE_MODEL: kafka:payments.model
  STREAMKDE_LOG_FORMAT: json
  STREAMKDE_METRICS_HOST: 0.0.0.0
  STREAMKDE_METRICS_PORT: "9464"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamkde-learner
spec:
  replicas: 2
  selector:
    matchLabels: {app: streamkde-learner}
  template:
    metadata:
      labels: {app: streamkde-learner}
    spec:
      enableServiceLinks: false  # a service's variables could be taken for options
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: streamkde-learner}
      containers:
        - name: learner
          image: streamkde
          args: [consume]
          envFrom:
            - configMapRef: {name: streamkde}
          env:
            - {name: STREAMKDE_TOPIC, value: payments}
            - {name: STREAMKDE_LABELS_TOPIC, value: chargebacks}
            - {name: STREAMKDE_OUTPUT, value: payments.predictions}
            - {name: STREAMKDE_ID, value: id}
            - {name: STREAMKDE_TARGET, value: label}
            - {name: STREAMKDE_LABEL_WITHIN, value: 7d}
            - {name: STREAMKDE_DEFAULT_LABEL, value: ok}
            - {name: STREAMKDE_STATE_DIR, value: /var/lib/streamkde}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: client, mountPath: /etc/streamkde, readOnly: true}
            - {name: join, mountPath: /var/lib/streamkde}
      volumes:
        - {name: client, secret: {secretName: streamkde-client}}
        - {name: join, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamkde-learner
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: streamkde-learner}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamkde-server
spec:
  replicas: 2
  selector:
    matchLabels: {app: streamkde-server}
  template:
    metadata:
      labels: {app: streamkde-server}
    spec:
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: server
          image: streamkde
          args: [serve]
          envFrom:
            - configMapRef: {name: streamkde}
          env:
            - {name: STREAMKDE_TOPIC, value: quotes}
            - {name: STREAMKDE_OUTPUT, value: quotes.predictions}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: client, mountPath: /etc/streamkde, readOnly: true}
      volumes:
        - {name: client, secret: {secretName: streamkde-client}}
