# A sweep as an Indexed Job: each of eight pods simulates one shard. It needs an image that has
# `fleetwarp` on its PATH, and a ReadWriteMany claim named `sweep` that holds load-sweep.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: fleetwarp-sweep
spec:
  completionMode: Indexed
  completions: 8 # The same number as in `--shard`.
  parallelism: 8
  backoffLimitPerIndex: 2 # A pod that starts again resumes its shard.
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: shard
          image: registry.example.com/fleetwarp:0.1.0
          workingDir: /sweep
          command: [fleetwarp]
          args: [sweep, load-sweep.yaml, --output, rows.csv, --shard, $(SHARD)/8, --threads, "4"]
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
          resources:
            requests: {cpu: "4", memory: 2Gi}
          volumeMounts:
            - {name: sweep, mountPath: /sweep}
      volumes:
        - name: sweep
          persistentVolumeClaim: {claimName: sweep}
