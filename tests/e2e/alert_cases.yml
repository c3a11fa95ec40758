# For `promtool test rules`. Each series has one sample a minute.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: a daemon that stays down, but not one that restarts, or another job
    interval: 1m
    input_series:
      - { series: 'up{job="pqkxd", instance="hub"}', values: 1 0x10 }
      - { series: 'up{job="pqkxd", instance="pi"}', values: 1 1 1 1 0 0 1x5 }
      - { series: 'up{job="node", instance="hub"}', values: 0x10 }
    alert_rule_test:
      - alertname: PqkxDaemonDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, job: pqkxd, instance: hub }
            exp_annotations:
              summary: "pqkxd does not answer on hub; see journalctl -u pqkxd"

  - name: a problem that stays, but not one that passes
    interval: 1m
    input_series:
      - { series: 'pqkx_problems{instance="hub-1"}', values: 0 2x10 }
      - { series: 'pqkx_problems{instance="hub-2"}', values: 0 0 0 0 1 1 0x5 }
    alert_rule_test:
      - alertname: PqkxDaemonHasProblems
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hub-1 }
            exp_annotations:
              summary: "pqkxd on hub-1 needs attention; pqkx status says why"

  - name: a key that stays missing, but not one that comes back
    interval: 1m
    input_series:
      - { series: 'pqkx_key_missing{peer="lost"}', values: 0 1x10 }
      - { series: 'pqkx_key_missing{peer="back"}', values: 0 0 0 0 1 1 0x5 }
      - { series: 'pqkx_key_missing{peer="well"}', values: 0x10 }
    alert_rule_test:
      - alertname: PqkxKeyMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, peer: lost }
            exp_annotations:
              summary: "There is no rotating key for lost; pqkx status says why"

  - name: a cloned identity, at once
    interval: 1m
    input_series:
      - { series: 'pqkx_peer_cloned{peer="twin"}', values: 0 1 }
      - { series: 'pqkx_peer_cloned{peer="well"}', values: 0 0 }
    alert_rule_test:
      - alertname: PqkxIdentityCloned
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, peer: twin }
            exp_annotations:
              summary: "Two hosts share this identity or that of twin; give one a new one"

  - name: steady failures, but not rare ones, or one burst
    interval: 1m
    input_series:
      - { series: 'pqkx_peer_failures_total{peer="bad"}', values: 0+1x40 }
      - { series: 'pqkx_peer_failures_total{peer="lossy"}', values: 0+0.2x40 }
      - { series: 'pqkx_peer_failures_total{peer="burst"}', values: 0x25 20x15 }
    alert_rule_test:
      - alertname: PqkxHandshakesFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, peer: bad }
            exp_annotations:
              summary: "Handshakes with bad keep failing; pqkx status says why"

  - name: a file that stays broken, but not one that is being edited
    interval: 1m
    input_series:
      - { series: 'pqkx_reload_failed{instance="hub"}', values: 1x10 }
      - { series: 'pqkx_reload_failed{instance="pi"}', values: 0x7 1 1 1 }
    alert_rule_test:
      - alertname: PqkxReloadFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hub }
            exp_annotations:
              summary: "A settings or peer file is broken, and not in effect; pqkx status names it"

  - name: refusals for a limit, but not of strangers
    interval: 1m
    input_series:
      - { series: 'pqkx_refusals_total{reason="too_many_connections"}', values: 0+3x20 }
      - { series: 'pqkx_refusals_total{reason="resource_exhausted"}', values: 7x20 }
      - { series: 'pqkx_refusals_total{reason="unauthenticated"}', values: 0+9x20 }
    alert_rule_test:
      - alertname: PqkxLimitReached
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, reason: too_many_connections }
            exp_annotations:
              summary: "pqkxd keeps refusing callers for a limit: too_many_connections"

  - name: a fleet that needs its operator, but not for what passes by itself
    interval: 5m
    input_series:
      - { series: 'pqkx_suspended_peers{instance="hub"}', values: 2x300 }
      - { series: 'pqkx_suspended_peers{instance="brief"}', values: 0 0 0 1 1 0 }
      - { series: 'pqkx_pushes{instance="hub", state="taken"}', values: 9x300 }
      - { series: 'pqkx_pushes{instance="hub", state="rejected"}', values: 1x300 }
      - { series: 'pqkx_pushes{instance="hub", state="ignored"}', values: 0x300 }
      - { series: 'pqkx_pushes{instance="hub", state="pending"}', values: 1x300 }
      - { series: 'pqkx_pushes{instance="brief", state="pending"}', values: 0x100 1x200 }
      - { series: 'pqkx_waiting_hosts{instance="hub"}', values: 1x300 }
      - { series: 'pqkx_waiting_hosts{instance="brief"}', values: 1 0x300 }
    alert_rule_test:
      - alertname: PqkxPeersSuspended
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hub }
            exp_annotations:
              summary: "Peers are suspended on hub; restore their files, or remove them"
      - alertname: PqkxPushNotTakenUp
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hub, state: rejected }
            exp_annotations:
              summary: "Peers have rejected a push; pqkx status says why"
      - alertname: PqkxPushPending
        eval_time: 24h30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hub, state: pending }
            exp_annotations:
              summary: "A push has waited for a day; pqkx status names the peers"
      - alertname: PqkxHostsWaiting
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: hub }
            exp_annotations:
              summary: "A host with a valid token wants a name that is taken; see pqkx peer waiting"

  - name: a tunnel without its key
    interval: 1m
    input_series:
      - { series: 'pqkx_wireguard_key_in_place{peer="lost", interface="wg0"}', values: 1 0x10 }
      - { series: 'pqkx_wireguard_key_in_place{peer="well", interface="wg0"}', values: 1x10 }
    alert_rule_test:
      - alertname: PqkxWireGuardKeyNotInPlace
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, peer: lost, interface: wg0 }
            exp_annotations:
              summary: "wg0 lacks the key for lost; run pqkx wireguard --check"

  - name: a host whose metrics file has gone, but not one that removed a tunnel
    interval: 1m
    input_series:
      - { series: 'pqkx_wireguard_key_in_place{instance="pi", peer="hub"}', values: 1 1 stale }
      - { series: 'pqkx_wireguard_key_in_place{instance="hub", peer="pi"}', values: 1x10 }
      - { series: 'pqkx_wireguard_key_in_place{instance="hub", peer="old"}', values: 1 1 stale }
    alert_rule_test:
      - alertname: PqkxWireGuardStopped
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, instance: pi }
            exp_annotations:
              summary: "pqkx wireguard no longer reports on pi"
