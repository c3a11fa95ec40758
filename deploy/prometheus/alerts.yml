# Alerts for pqkx. Name this file under rule_files in prometheus.yml, and scrape each daemon's
# --metrics address in a job named pqkxd. The last two rules read `pqkx wireguard --metrics-file`
# through node_exporter.
groups:
  - name: pqkx
    rules:
      - alert: PqkxDaemonDown
        expr: up{job="pqkxd"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "pqkxd does not answer on {{ $labels.instance }}; see journalctl -u pqkxd"

      # Such as a limit that refuses callers, or a replica that is cut off or has other peers.
      - alert: PqkxDaemonHasProblems
        expr: pqkx_problems > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "pqkxd on {{ $labels.instance }} needs attention; pqkx status says why"

      # A restart leaves a peer without a key for seconds, or for a minute on a slow link.
      - alert: PqkxKeyMissing
        expr: pqkx_key_missing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "There is no rotating key for {{ $labels.peer }}; pqkx status says why"

      - alert: PqkxIdentityCloned
        expr: pqkx_peer_cloned == 1
        labels: { severity: critical }
        annotations:
          summary: "Two hosts share this identity or that of {{ $labels.peer }}; give one a new one"

      # An occasional failure is normal on a lossy link.
      - alert: PqkxHandshakesFailing
        expr: increase(pqkx_peer_failures_total[15m]) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Handshakes with {{ $labels.peer }} keep failing; pqkx status says why"

      - alert: PqkxReloadFailed
        expr: pqkx_reload_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A settings or peer file is broken, and not in effect; pqkx status names it"

      - alert: PqkxLimitReached
        expr: increase(pqkx_refusals_total{reason=~"resource_exhausted|too_many_connections"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "pqkxd keeps refusing callers for a limit: {{ $labels.reason }}"

      - alert: PqkxPeersSuspended
        expr: pqkx_suspended_peers > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Peers are suspended on {{ $labels.instance }}; restore their files, or remove them"

      - alert: PqkxPushNotTakenUp
        expr: pqkx_pushes{state=~"rejected|ignored"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Peers have {{ $labels.state }} a push; pqkx status says why"

      # A peer with keepalive off gets a push only at its next rotation.
      - alert: PqkxPushPending
        expr: pqkx_pushes{state="pending"} > 0
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "A push has waited for a day; pqkx status names the peers"

      - alert: PqkxHostsWaiting
        expr: pqkx_waiting_hosts > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A host with a valid token wants a name that is taken; see pqkx peer waiting"

      - alert: PqkxWireGuardKeyNotInPlace
        expr: pqkx_wireguard_key_in_place == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.interface }} lacks the key for {{ $labels.peer }}; run pqkx wireguard --check"

      # The file goes when the service ends, and the rule above then has nothing to read. This one
      # also fires for a day after a host's last tunnel is removed.
      - alert: PqkxWireGuardStopped
        expr: >
          count by (instance) (last_over_time(pqkx_wireguard_key_in_place[1d]))
          unless count by (instance) (pqkx_wireguard_key_in_place)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "pqkx wireguard no longer reports on {{ $labels.instance }}"
