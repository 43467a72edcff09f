# An example. Needs the Secret fencepost-client, with the key api-key. See docs/deploying.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 0 3 * * *
  timeZone: &zone Etc/UTC
  # This and activeDeadlineSeconds end all attempts before midnight, when the run id changes.
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      activeDeadlineSeconds: 68400
      # A retry resumes from the checkpoint, or exits 0 if the run has been completed.
      backoffLimit: 3
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          # Or the Service would put FENCEPOST_PORT and the like among the settings.
          enableServiceLinks: false
          # The job's time to stop, during which the lease is renewed.
          terminationGracePeriodSeconds: 90
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: nightly
              # Your job's image, with fencepost added.
              image: registry.example.com/nightly:VERSION
              # `run` needs no init: it passes signals on and reaps orphans.
              command: [fencepost, run, nightly, --once-per, day, --wait, 1h, --, nightly-job]
              env:
                - name: FENCEPOST_URL
                  value: http://fencepost:8080
                - name: FENCEPOST_API_KEY
                  valueFrom:
                    secretKeyRef:
                      name: fencepost-client
                      key: api-key
                # The zone of the run id.
                - name: TZ
                  value: *zone
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
