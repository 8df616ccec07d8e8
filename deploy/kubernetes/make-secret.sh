#!/bin/sh
# Prints a Secret with a new worker token and a certificate for the service:
#   deploy/kubernetes/make-secret.sh | kubectl create --filename -
# The values pass through files and pipes only, since anyone can read a process's arguments.
set -eu
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT
cd "$directory"

openssl rand -hex 24 | tr -d '\n' >worker-token
# localhost is for kubectl port-forward. Apple's systems require serverAuth and at most 825 days.
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 820 -subj /CN=setnet \
  -addext extendedKeyUsage=serverAuth \
  -addext subjectAltName=DNS:setnet,DNS:localhost -keyout tls.key -out tls.crt 2>log ||
  { cat log >&2 && exit 1; }

printf 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: setnet\ndata:\n'
for name in worker-token tls.crt tls.key; do
  printf '  %s: ' "$name"
  openssl base64 -A -in "$name"
  echo
done
