#!/bin/sh
# Makes a farm's certificates, passwords and ACL file. What is there already is kept, so delete a password
# or server.crt and run it again to renew that.
set -eu

if [ $# -lt 2 ]; then
    echo "usage: $0 FOLDER HOST..., where each HOST is a name or an address by which the hub is reached" >&2
    exit 2
fi
template=$(cd "$(dirname "$0")" && pwd)/users.acl.in
umask 077
mkdir -p "$1"
cd "$1"
shift

names=DNS:localhost
for host in "$@"; do
    case $host in
        *:*) names=$names,IP:$host ;;
        *[!0-9.]*) names=$names,DNS:$host ;;
        *) names=$names,IP:$host ;;
    esac
done

certify() {
    name=$1
    shift
    [ -f "$name.crt" ] && return
    said=$(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 \
        -subj "/CN=clfarm $name" -keyout "$name.key" -out "$name.crt" "$@" 2>&1) || {
        echo "$said" >&2
        exit 1
    }
    chmod 644 "$name.crt"
}
certify ca -addext keyUsage=critical,keyCertSign
certify server -CA ca.crt -CAkey ca.key -addext "subjectAltName=$names" \
    -addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=serverAuth

hash_of() {
    [ -s "$1.password" ] || openssl rand -hex 24 > "$1.password"
    tr -d '\r\n' < "$1.password" | openssl dgst -sha256 -r | cut -d ' ' -f 1
}
sed "s/CLIENT_HASH/$(hash_of client)/; s/WORKER_HASH/$(hash_of worker)/" "$template" > users.acl

echo "Workers need ca.crt and worker.password from $PWD; people and CI need ca.crt and client.password."
