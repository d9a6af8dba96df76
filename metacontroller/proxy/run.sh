#!/bin/sh
# Runs nginx in the current directory, and reloads it when a token, a CA or an address has changed.
# `run.sh certificate` comes first: it makes the certificate by which nginx and Metacontroller know each other.
#
#   PROXY_FILES      the directory with nginx.conf, api.json, apis.json and crds.json
#   API_SERVER       HOST:PORT, with API_SERVER_CA, and optionally API_SERVER_NAME and API_CLIENT_CERTIFICATE
#   HOOKS            HOST:PORT, and optionally HOOKS_CA and HOOKS_TOKEN_FILE
#   API_PORT, HOOKS_PORT   where to listen
#   WATCH_NAMESPACE  the one namespace to show, if any
set -eu
umask 077

if [ "${1:-}" = certificate ]; then
  # After a restart of the pod's sandbox this runs again, and the files are still there.
  [ -s loopback.crt ] || openssl req -x509 -days 36500 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
    -subj /CN=metaray-proxy -addext subjectAltName=IP:127.0.0.1 -keyout loopback.key -out loopback.crt
  exit
fi

case ${API_SERVER%:*} in
  \[*) ;;
  *:*) API_SERVER="[${API_SERVER%:*}]:${API_SERVER##*:}" ;;
esac
# nginx matches a certificate by DNS name only, so an address is checked under the name that pods use.
case ${API_SERVER%:*} in
  \[*) api_name=kubernetes.default.svc ;;
  *[!0-9.]*) api_name=${API_SERVER%:*} ;;
  *) api_name=kubernetes.default.svc ;;
esac

# trust FILE: its certificates, each marked as trusted. OpenSSL would otherwise accept only a root, and no intermediate.
trust() {
  certificate=
  while IFS= read -r line || [ -n "$line" ]; do
    certificate="$certificate$line
"
    case $line in
      *"-END CERTIFICATE-"*)
        printf %s "$certificate" | openssl x509 -addtrust serverAuth -trustout || return
        certificate=
        ;;
    esac
  done <"$1"
}

write_includes() {
  trust "$API_SERVER_CA" >api-server-ca.pem || return
  [ -z "${HOOKS_CA:-}" ] || trust "$HOOKS_CA" >hooks-ca.pem || return
  keep='keepalive 64; keepalive_timeout 60s; keepalive_requests 1000000;'
  cat >upstreams.conf <<END
upstream api-server { server $API_SERVER max_fails=0; $keep }
upstream background-events { server $API_SERVER max_fails=0 max_conns=64; $keep }
upstream hooks { server $HOOKS max_fails=0; $keep }
map "" \$api_server { default "$API_SERVER"; }
map "" \$hooks_scheme { default http${HOOKS_CA:+s}; }
map "" \$watch_namespace { default "${WATCH_NAMESPACE:-}"; }
END
  cat >api-server.conf <<END
listen 127.0.0.1:$API_PORT ssl;
proxy_ssl_name ${API_SERVER_NAME:-$api_name};
proxy_ssl_trusted_certificate api-server-ca.pem;
${API_CLIENT_CERTIFICATE:+proxy_ssl_certificate $API_CLIENT_CERTIFICATE; proxy_ssl_certificate_key $API_CLIENT_CERTIFICATE;}
END
  cat >hooks.conf <<END
listen 127.0.0.1:$HOOKS_PORT;
proxy_set_header Host $HOOKS;
${HOOKS_CA:+proxy_ssl_verify on; proxy_ssl_name ${HOOKS%:*}; proxy_ssl_trusted_certificate hooks-ca.pem;}
END
  if [ -n "${HOOKS_TOKEN_FILE:-}" ]; then
    printf 'proxy_set_header Authorization "Bearer %s";\n' "$(tr -d '[:space:]' <"$HOOKS_TOKEN_FILE")" >>hooks.conf
  fi
}

inputs() {
  cksum "$API_SERVER_CA" ${HOOKS_CA:+"$HOOKS_CA"} ${HOOKS_TOKEN_FILE:+"$HOOKS_TOKEN_FILE"} 2>&1 || true
  for host in "${API_SERVER%:*}" "${HOOKS%:*}"; do
    getent ahosts "$host" | sort
  done
}

reload_on_change() {
  while sleep 5 && kill -0 $$ 2>/dev/null; do
    present=$(inputs)
    if [ "$present" != "$loaded" ] && write_includes; then
      echo "A token, a CA or an address has changed, so nginx is reloaded" >&2
      kill -HUP $$
      loaded=$present
    fi
  done
}

for file in nginx.conf api.json apis.json crds.json; do
  cat "$PROXY_FILES/$file" >"$file"
done
loaded=$(inputs)
write_includes
reload_on_change &
# Started by root, its worker would otherwise become nobody, who cannot read this directory.
[ "$(id -u)" != 0 ] || set -- -g 'user root;'
exec nginx -e stderr -p "$PWD" -c nginx.conf "$@"
