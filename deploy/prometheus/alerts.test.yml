# promtool test rules deploy/prometheus/alerts.test.yml
# Each case has a sound series beside the faulty one, and looks at every alert that fires.
rule_files: [alerts.yml]

tests:
  - name: a daemon stops answering
    interval: 1m
    input_series:
      - {series: 'up{job="rlrc", instance="a"}', values: 1x3 0x5}
      - {series: 'up{job="rlrc", instance="b"}', values: 1x9}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, instance, camera, code, sink) (ALERTS{alertstate="firing"})', eval_time: 4m}
      - expr: *firing
        eval_time: 5m
        exp_samples: [{labels: '{alertname="RlrcDown", instance="a"}', value: 1}]

  - name: no daemon is known at all
    interval: 1m
    alert_rule_test:
      - alertname: RlrcDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: rlrc, severity: critical}
            exp_annotations: {summary: The daemon does not answer Prometheus.}

  - name: one camera goes silent, and another only moves to a second replica
    interval: 1m
    input_series:
      - &up {series: 'up{job="rlrc", instance="a"}', values: 1x30}
      - {series: 'rlrc_camera_last_frame_age_seconds{camera="door", gallery="g", instance="a"}', values: 0+60x9}
      - {series: 'rlrc_camera_last_frame_age_seconds{camera="hall", gallery="g", instance="a"}', values: 0+60x9}
      - {series: 'rlrc_camera_last_frame_age_seconds{camera="hall", gallery="g", instance="b"}', values: _ 0x8}
    alert_rule_test:
      - {alertname: RlrcCameraSilent, eval_time: 2m}
      - alertname: RlrcCameraSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {camera: door, gallery: g, severity: warning}
            exp_annotations: {summary: Camera door has sent no frame for over a minute.}

  - name: one camera does not come back after a restart
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_camera_connected{camera="door", gallery="g", instance="a"}', values: 1 1 stale}
      - {series: 'rlrc_camera_connected{camera="hall", gallery="g", instance="a"}', values: 1 1 stale 1x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m}
      - expr: *firing
        eval_time: 20m
        exp_samples: [{labels: '{alertname="RlrcCameraMissing", camera="door"}', value: 1}]

  - name: one camera sends only corrupt frames, one fails in changing ways, and one recovers
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_camera_connected{camera="door", gallery="g", instance="a"}', values: 1x9}
      - {series: 'rlrc_camera_failing{camera="door", fault="undecodable", gallery="g", instance="a"}', values: _ 1x8}
      - {series: 'rlrc_camera_last_frame_age_seconds{camera="yard", gallery="g", instance="a"}', values: 0+60x9}
      - {series: 'rlrc_camera_failing{camera="yard", fault="no_video", gallery="g", instance="a"}', values: _ 1 stale}
      - {series: 'rlrc_camera_failing{camera="yard", fault="unreachable", gallery="g", instance="a"}', values: _ _ 1x7}
      - {series: 'rlrc_camera_failing{camera="hall", fault="unreachable", gallery="g", instance="a"}', values: _ 1 stale}
    alert_rule_test:
      - {alertname: RlrcCameraFailing, eval_time: 1m}
      - {alertname: RlrcCameraSilent, eval_time: 5m}
      - alertname: RlrcCameraFailing
        eval_time: 2m
        exp_alerts:
          - exp_labels: {camera: door, gallery: g, severity: warning}
            exp_annotations: {summary: "Camera door shows nothing: `rlrc cameras` says why."}
          - exp_labels: {camera: yard, gallery: g, severity: warning}
            exp_annotations: {summary: "Camera yard shows nothing: `rlrc cameras` says why."}

  - name: one managed camera is paused, one is removed, and one has left a replica that is cut off
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_camera_connected{camera="door", gallery="g", instance="a"}', values: 1 1 stale}
      - {series: 'rlrc_camera_managed{camera="door", gallery="g", instance="a"}', values: 1x30}
      - {series: 'rlrc_camera_connected{camera="hall", gallery="g", instance="a"}', values: 1 1 stale}
      - {series: 'rlrc_camera_managed{camera="hall", gallery="g", instance="a"}', values: 1 1 stale}
      - {series: 'rlrc_camera_connected{camera="yard", gallery="g", instance="a"}', values: 1x30}
      - {series: 'rlrc_camera_failing{camera="yard", fault="daemon", gallery="g", instance="b"}', values: 1x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m}

  - name: a fifth of the frames are dropped, and elsewhere a hundredth
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_frames_received_total{instance="a"}', values: 0+1000x20}
      - {series: 'rlrc_frames_dropped_total{instance="a"}', values: 0+200x20}
      - {series: 'rlrc_frames_received_total{instance="b"}', values: 0+1000x20}
      - {series: 'rlrc_frames_dropped_total{instance="b"}', values: 0+10x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - expr: *firing
        eval_time: 12m
        exp_samples: [{labels: '{alertname="RlrcFramesDropped", instance="a"}', value: 1}]

  - name: a few of the daemon's own errors count, and only many of a client's
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_errors_total{code="Internal"}', values: 0+1x20}
      - {series: 'rlrc_errors_total{code="NotFound"}', values: 0+60x20}
      - {series: 'rlrc_errors_total{code="InvalidArgument"}', values: 0+1x20}
      - {series: 'rlrc_errors_total{code="Unauthenticated"}', values: 0+60x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m}
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="RlrcErrors", code="Internal"}', value: 1}
          - {labels: '{alertname="RlrcClientErrors", code="Unauthenticated"}', value: 1}

  - name: a stale replica is reported before it stops naming people
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_staleness_seconds{instance="a"}', values: 0+60x9}
      - {series: 'rlrc_staleness_seconds{instance="b"}', values: 0.5x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples: [{labels: '{alertname="RlrcReplicaStale", instance="a"}', value: 1}]

  - name: a gallery is unusable, and one receiver stays down while another recovers
    interval: 1m
    input_series:
      - *up
      - {series: 'rlrc_gallery_usable{gallery="old"}', values: 0x9}
      - {series: 'rlrc_gallery_usable{gallery="default"}', values: 1x9}
      - {series: 'rlrc_sink_up{sink="mqtt"}', values: 0x9}
      - {series: 'rlrc_sink_up{sink="webhook-1"}', values: 0 0 1x7}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="RlrcGalleryUnusable"}', value: 1}
          - {labels: '{alertname="RlrcSinkDown", sink="mqtt"}', value: 1}
