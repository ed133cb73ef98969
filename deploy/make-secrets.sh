#!/bin/sh
# Makes whichever secrets of docker-compose.yml are missing, and leaves the others as they are.
# Usage: make-secrets.sh OWNER_FOLDER GRAFANA_FOLDER PROMETHEUS_FOLDER,
# with PLAYFOLD_TOKENS_FILE set.
set -eu
owner=$1
grafana=$2
prometheus=$3

# Renamed into place, so that an interrupted start leaves no half-written secret.
keep() {
  file=$1
  shift
  if [ ! -s "$file" ]; then
    secret=$("$@")
    printf %s "$secret" >"$file.new"
    mv "$file.new" "$file"
    echo "Made $file"
  fi
}

new_token() {
  # The name is still taken if its token's file was deleted or never written.
  playfold token revoke "$1" >/dev/null 2>&1 || true
  playfold token new "$1" --role "$2"
}

umask 077
keep "$owner/token" new_token owner owner

# Grafana and Prometheus run as other users, and read these as members of this one's group.
umask 027
keep "$prometheus/token" new_token prometheus reader
keep "$grafana/token" new_token grafana reader
keep "$grafana/password" python -c 'import secrets; print(secrets.token_urlsafe(24))'
