"""Several hosts on one machine: network namespaces on a bridge, and a stand-in for ssh that reaches them.

    with Network(["a", "b"]) as network:
        network.set_rate(1000)
        before = network.bytes_sent("a")
        subprocess.run(network.command("a", ["lockstep", "doctor", "--hosts", "a:1,b:1"]))
        print(network.bytes_sent("a") - before)

It needs root and iproute2. The hosts reach each other and nothing else, and the machine's own network is not touched.
"""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

INTERFACE = "eth0"
SEARCH_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# A host has its own name, knows the others', and sees its own folder at `own_folder`.
ENTER = """#!/bin/sh
# enter HOST COMMAND...
host=$1; shift
exec {nsenter} --net="/run/netns/{prefix}-$host" {unshare} --uts --mount sh -ec '
  hostname "$0"; mount --bind {folder}/hosts /etc/hosts; mount --bind "{folder}/disks/$0" {folder}/own; exec "$@"
' "$host" "$@"
"""

# As after a login, the command has a fresh environment and a session of its own, and outlives the caller.
SSH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1; shift
[ -d "{folder}/disks/$host" ] || {{ echo "ssh: Could not resolve hostname $host" >&2; exit 255; }}
cd /
exec env -i HOME={folder} PATH={search_path} setsid --fork --wait {folder}/enter "$host" sh -c "$*"
"""


class NetworkUnavailableError(Exception):
    """This machine, or this user, can't make network namespaces."""


def tool(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ.get('PATH', '')}:{SEARCH_PATH}")
    if path is None:
        raise NetworkUnavailableError(f"{name} is not installed")
    return path


def call(name: str, words: str) -> str:
    result = subprocess.run([tool(name), *words.split()], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise NetworkUnavailableError(f"{name} {words}: {result.stderr.strip()}")
    return result.stdout


class Network:
    """Each host has one link, to a switch. Leaving the `with` block ends whatever still runs on the hosts."""

    def __init__(self, hosts: Sequence[str]) -> None:
        self.hosts = list(hosts)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            self._folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="lockstep-net-")))
            self._switch = f"{self._folder.name}-switch"
            for name in ["switch", *self.hosts]:
                call("ip", f"netns add {self._namespace(name)}")
                undo.callback(self._remove, name)
            call("ip", f"-n {self._switch} link add bridge0 up type bridge")
            for host in self.hosts:
                self._connect(host)
            self._write_scripts()
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def address(self, host: str) -> str:
        return f"10.77.0.{self.hosts.index(host) + 1}"

    @property
    def own_folder(self) -> Path:
        """A path that is not shared: on each host it leads to that host's `disk`. All other paths are shared."""
        return self._folder / "own"

    def disk(self, host: str) -> Path:
        return self._folder / "disks" / host

    def command(self, host: str, words: Sequence[object]) -> list[str]:
        """Runs `words` on `host`, as the same process, with the stand-in as its `ssh`."""
        search_path = f"PATH={self._folder / 'bin'}:{os.environ.get('PATH', '')}:{SEARCH_PATH}"
        return ["env", search_path, str(self._folder / "enter"), host, *map(str, words)]

    def processes(self, host: str) -> list[int]:
        return [int(word) for word in call("ip", f"netns pids {self._namespace(host)}").split()]

    def kill_all_on(self, host: str) -> None:
        for process in self.processes(host):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)

    def bytes_sent(self, host: str) -> int:
        """So far, headers included. What a host's processes send each other does not count."""
        [link] = json.loads(call("ip", f"-n {self._namespace(host)} -json -stats link show {INTERFACE}"))
        return int(link["stats64"]["tx"]["bytes"])

    def set_rate(self, megabits: float) -> None:
        """Limits what each host sends, in Mbit/s."""
        burst = max(128 << 10, int(megabits * 1e6 / 8 / 500))  # Two of the kernel's largest packets, or 2 ms.
        for host in self.hosts:
            limit = f"tbf rate {megabits}mbit burst {burst} latency 100ms"
            call("tc", f"-n {self._namespace(host)} qdisc replace dev {INTERFACE} root {limit}")

    def set_connected(self, host: str, connected: bool) -> None:
        """Cuts the link at the switch, so that packets vanish and the host is told nothing; or mends it."""
        call("ip", f"-n {self._switch} link set {self._port(host)} {'master bridge0' if connected else 'nomaster'}")

    def _namespace(self, host: str) -> str:
        return f"{self._folder.name}-{host}"

    def _port(self, host: str) -> str:
        return f"port{self.hosts.index(host)}"

    def _connect(self, host: str) -> None:
        inside, port = f"-n {self._namespace(host)}", self._port(host)
        call("ip", f"{inside} link add {INTERFACE} type veth peer name {port} netns {self._switch}")
        call("ip", f"-n {self._switch} link set {port} up master bridge0")
        call("ip", f"{inside} address add {self.address(host)}/24 dev {INTERFACE}")
        call("ip", f"{inside} link set {INTERFACE} addrgenmode none")
        call("ip", f"{inside} link set {INTERFACE} up")
        call("ip", f"{inside} link set lo up")

    def _write_scripts(self) -> None:
        for folder in [self._folder / "bin", self.own_folder, *map(self.disk, self.hosts)]:
            folder.mkdir(parents=True)
        names = "".join(f"{self.address(host)} {host}\n" for host in self.hosts)
        (self._folder / "hosts").write_text("127.0.0.1 localhost\n" + names)
        values = {"folder": shlex.quote(str(self._folder)), "prefix": self._folder.name, "search_path": SEARCH_PATH}
        for name, script in {"enter": ENTER, "bin/ssh": SSH}.items():
            (self._folder / name).write_text(script.format(nsenter=tool("nsenter"), unshare=tool("unshare"), **values))
            (self._folder / name).chmod(0o755)

    def _remove(self, host: str) -> None:
        self.kill_all_on(host)
        call("ip", f"netns delete {self._namespace(host)}")


if __name__ == "__main__":
    # For trying things by hand: `network.py COMMAND...` runs it on a, beside b and c.
    with Network(["a", "b", "c"]) as network:
        sys.exit(subprocess.run(network.command("a", sys.argv[1:]), check=False).returncode)
