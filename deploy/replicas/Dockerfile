# Debian's etcd and HAProxy, and OpenSSL to make etcd's certificates, for compose.yaml.

ARG BASE=debian:trixie-slim
FROM ${BASE}
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update -qq \
 && apt-get install -qq --no-install-recommends etcd-server etcd-client haproxy openssl >/dev/null \
 && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN install -d -m 700 -o 7448 -g 7448 /data /tls && install -d -m 750 -o 7448 -g 7448 /etc/pqkx
COPY make-certificates /usr/local/bin/
USER 7448:7448
