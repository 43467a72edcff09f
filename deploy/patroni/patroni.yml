# /etc/patroni/config.yml, the same on all three hosts. `configure` fills in the addresses.
scope: fencepost

etcd3:
  hosts: "@ADDRESS1@:2379,@ADDRESS2@:2379,@ADDRESS3@:2379"
  # Use the listed addresses as they are, without asking etcd for its members.
  use_proxies: true
  protocol: https
  cacert: /etc/patroni/ca.crt
  cert: /etc/patroni/host.pem

restapi:
  # Only the three hosts may call it.
  verify_client: required
  cafile: /etc/patroni/ca.crt
  certfile: /etc/patroni/host.pem

# For calls to the other hosts, by Patroni and by patronictl.
ctl:
  cacert: /etc/patroni/ca.crt
  certfile: /etc/patroni/host.pem

bootstrap:
  initdb:
    - encoding: UTF8
    - locale: C
    - data-checksums
  # Read once, when the cluster is made. Change it later with `patronictl edit-config`.
  dcs:
    # A silent primary is replaced after ttl. 20 s is the least that Patroni supports, and
    # loop_wait + 2 * retry_timeout must not exceed it.
    ttl: 20
    loop_wait: 2
    retry_timeout: 9
    # Fail over when Postgres crashes, and do not wait for it to restart.
    primary_start_timeout: 0
    # Only a standby that has every acknowledged commit is promoted.
    synchronous_mode: true
    # With no standby, stop granting. Otherwise the next failover could forget a holder.
    synchronous_mode_strict: true
    postgresql:
      use_pg_rewind: true
      # A former primary has nothing that was acknowledged and that the new one lacks.
      remove_data_directory_on_rewind_failure: true
      parameters:
        max_connections: 200
        shared_buffers: 512MB
        max_wal_size: 4GB
        # Commits stall for this long when the synchronous standby falls silent.
        wal_sender_timeout: 10s
        wal_retrieve_retry_interval: 500ms
        # A host that comes back catches up from this log, or else needs `patronictl reinit`.
        wal_keep_size: 1GB
        max_slot_wal_keep_size: 8GB
        unix_socket_directories: ""
        log_line_prefix: "%m [%p] %q%u@%d "

postgresql:
  parameters:
    ssl: "on"
    ssl_cert_file: /etc/patroni/host.pem
    ssl_key_file: /etc/patroni/host.pem
  pg_hba:
    - hostssl replication replicator all scram-sha-256
    - hostssl all all all scram-sha-256
  authentication:
    superuser:
      username: postgres
      sslmode: verify-full
      sslrootcert: /etc/patroni/ca.crt
    replication:
      username: replicator
      sslmode: verify-full
      sslrootcert: /etc/patroni/ca.crt
