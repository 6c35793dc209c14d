#!/bin/bash
# host.sh NAME ADDRESS FOLDER [SWITCH-PID PORT]: one test host, with its own network, name, /dev/shm, /run and sshd.
# Without SWITCH-PID it also holds the bridge. It prints a line when it is up. When its input ends, as it does even if
# the test is killed, it ends every process on the host, and the namespaces go with the last of them.
set -eu
if [ "$1" != --inside ]; then
  exec unshare --net --uts --ipc --mount --propagation private "$0" --inside "$@"
fi
name=$2 address=$3 folder=$4 switch=${5:-} port=${6:-}

switch_off() {
  local process found=true
  while $found; do
    found=false
    for process in /proc/[0-9]*; do
      if [ "${process#/proc/}" != $$ ] && [ "$process/ns/net" -ef /proc/$$/ns/net ]; then
        kill -KILL "${process#/proc/}" 2>/dev/null && found=true
      fi
    done
  done
  [ -n "$switch" ] || rm -rf "${folder%/*}"
}
trap switch_off EXIT

echo "$name" >/proc/sys/kernel/hostname
mount --no-mtab --all --fstab "$folder/fstab"
if [ -n "$switch" ]; then
  link="link add eth0 type veth peer name $port netns $switch"
else
  link="link add eth0 type bridge"
fi
ip -batch - <<END
link set lo up
$link
link set eth0 addrgenmode none
address add $address/16 dev eth0
link set eth0 up
END
/usr/sbin/sshd -f /run/cluster/sshd_config -E /run/sshd.log
until [ -s /run/sshd.pid ]; do sleep 0.01; done
echo up
read -r _ || true
