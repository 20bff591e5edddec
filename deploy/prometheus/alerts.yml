groups:
  - name: rlrc
    rules:
      - alert: RlrcDown
        expr: up{job="rlrc"} == 0 or absent(up{job="rlrc"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The daemon does not answer Prometheus."

      # A replica that is cut off calls every managed camera failing, so one that has it working overrules that.
      - alert: RlrcCameraFailing
        expr: |
          max by (gallery, camera) (rlrc_camera_failing)
          unless on (gallery, camera) (rlrc_camera_connected == 1 unless ignoring (fault) rlrc_camera_failing)
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} shows nothing: `rlrc cameras` says why."

      # The least over the replicas, since a camera that has moved stays listed where it was.
      - alert: RlrcCameraSilent
        expr: |
          min by (gallery, camera) (rlrc_camera_last_frame_age_seconds) > 60
          unless on (gallery, camera) rlrc_camera_failing
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} has sent no frame for over a minute."

      # A daemon forgets a camera when it restarts, or an hour after the camera's last frame. A managed
      # camera is forgotten only when it is paused or removed.
      - alert: RlrcCameraMissing
        expr: |
          max by (gallery, camera) (max_over_time(rlrc_camera_connected[1d]))
          unless on (gallery, camera) rlrc_camera_connected
          unless on (gallery, camera) max_over_time(rlrc_camera_managed[1d])
          and on () up{job="rlrc"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Camera {{ $labels.camera }} streamed within the last day, and has not come back."

      - alert: RlrcFramesDropped
        expr: rate(rlrc_frames_dropped_total[5m]) / rate(rlrc_frames_received_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over a tenth of the frames are dropped: add cores, or lower the frame rates."

      - alert: RlrcErrors
        expr: increase(rlrc_errors_total{code=~"Internal|DataLoss|Unavailable|ResourceExhausted"}[10m]) > 5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Calls or frames fail with {{ $labels.code }}: see the log."

      - alert: RlrcClientErrors
        expr: rate(rlrc_errors_total{code=~"InvalidArgument|Unauthenticated|PermissionDenied"}[5m]) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A client keeps getting {{ $labels.code }}: it sends bad frames or a bad token."

      - alert: RlrcReplicaStale
        expr: rlrc_staleness_seconds > 30
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "A replica cannot reach PostgreSQL, and will stop naming people."

      - alert: RlrcGalleryUnusable
        expr: min by (gallery) (rlrc_gallery_usable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Gallery {{ $labels.gallery }} names nobody: see the log, or run `rlrc gallery refit`."

      - alert: RlrcSinkDown
        expr: rlrc_sink_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Events do not reach {{ $labels.sink }}."
