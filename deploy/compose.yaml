# Two hosts that pair and deliver a key:
#
#   docker compose -f deploy/compose.yaml run --rm deliver
#   docker compose -f deploy/compose.yaml down            # --volumes forgets the identities too
#
# For a real host, copy one daemon's service, publish port 7448, and mount its socket's volume in
# your application's container, with `group_add: ["7448"]` and PQKX_SOCKET=/run/pqkx/api.sock.

x-pqkx: &pqkx
  image: ${PQKX_IMAGE:-pqkx:amd64}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon: &daemon
  <<: *pqkx
  restart: unless-stopped
  healthcheck: { interval: 2s }

x-script: &script
  <<: *pqkx
  network_mode: none
  healthcheck: { disable: true }
  entrypoint: [sh, -ec]
  depends_on:
    alice: { condition: service_healthy }
    bob: { condition: service_healthy }

services:
  alice:
    <<: *daemon
    volumes: ["alice:/etc/pqkx", "alice-socket:/run/pqkx", "alice-state:/var/lib/pqkx"]

  bob:
    <<: *daemon
    volumes: ["bob:/etc/pqkx", "bob-socket:/run/pqkx", "bob-state:/var/lib/pqkx"]

  # Stands for you, carrying each host's fingerprint to the other.
  pair:
    <<: *script
    volumes: ["alice:/alice", "bob:/bob", "alice-socket:/run/alice", "bob-socket:/run/bob"]
    command:
      - |
        alice() { pqkx "$$@" --dir /alice --socket /run/alice/api.sock; }
        bob() { pqkx "$$@" --dir /bob --socket /run/bob/api.sock; }
        alice peer add bob --fingerprint "$$(bob id)" --endpoint bob --replace
        bob peer add alice --fingerprint "$$(alice id)" --endpoint alice --replace

  # Stands for an application on each host. Only the key's id passes between them.
  deliver:
    <<: *script
    depends_on:
      pair: { condition: service_completed_successfully }
    volumes: ["alice-socket:/run/alice", "bob-socket:/run/bob"]
    command:
      - |
        field() { sed "s/.*\"$$1\":\"\([0-9a-f]*\).*/\1/"; }
        made=$$(pqkx key new --socket /run/alice/api.sock --peer bob --label demo --json)
        id=$$(echo "$$made" | field id)
        claimed=$$(pqkx key claim --socket /run/bob/api.sock --peer alice --label demo --id $$id --json)
        test "$$(echo "$$made" | field secret)" = "$$(echo "$$claimed" | field secret)"
        echo "alice and bob hold the same key, $$id"

volumes:
  alice:
  alice-socket:
  alice-state:
  bob:
  bob-socket:
  bob-state:
