"""Runs the manual's Slurm script on a Slurm cluster of two hosts, which are network namespaces on this machine.

The job is signalled as before a time limit, submitted again, and must end with the bytes of a run on four local
workers. It needs root, iproute2, and Debian's slurmctld, slurmd, slurm-client, munge and libpmix-dev.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from network import Network, tool
from runner import PROGRAM, ROOT, data_file, train

PATIENCE = 300  # Seconds.
CONFIG = """ClusterName=check
SlurmctldHost=head
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={own}/slurmd.pid
SlurmdSpoolDir={own}/spool
TmpFS={own}
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
NodeName=a,b CPUs=16
PartitionName=all Nodes=a,b Default=YES
"""


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"error: waited in vain until {what}")
        time.sleep(0.2)


class Cluster:
    """The daemons end with the network."""

    def __init__(self, network: Network, folder: Path) -> None:
        self.network, self.folder = network, folder
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder, own=network.own_folder))
        self.run("head", tool("mungekey"), f"--keyfile={folder}/munge.key")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "log", "pid", "seed")]
        self.run("head", tool("munged"), f"--socket={folder}/munge.socket", *files)
        self.run("head", tool("slurmctld"), "-L", folder / "slurmctld.log")
        for host in "ab":
            self.run(host, tool("slurmd"), "-L", folder / f"slurmd-{host}.log")
        wait_until(lambda: self.run("head", "sinfo", "--noheader", "--format=%D %t") == "2 idle", "both hosts are idle")

    def run(self, host: str, *words: object) -> str:
        settings = {"SLURM_CONF": str(self.folder / "slurm.conf"), "OMP_WAIT_POLICY": "passive"}
        command = self.network.command(host, words)
        output = subprocess.check_output(command, env=os.environ | settings, cwd=self.folder, text=True)
        return output.strip()

    def submit(self, script: str) -> str:
        (self.folder / "job.sh").write_text(script)
        return self.run("head", "sbatch", "--parsable", "job.sh")

    def finish(self, job: str, status: int, saying: str) -> None:
        wait_until(lambda: not self.run("head", "squeue", "--noheader"), f"job {job} ends")
        output = (self.folder / f"slurm-{job}.out").read_text()
        print(output)
        if f"ExitCode={status}:" not in self.run("head", "scontrol", "show", "job", job) or saying not in output:
            sys.exit(f"error: job {job} should have said {saying!r}, and ended with status {status}")


def manual_script(shared: Path) -> str:
    [script] = re.findall(r"```sh\n(#!/bin/sh\n#SBATCH.*?)```", (ROOT / "docs/clusters.md").read_text(), re.DOTALL)
    return str(script).replace("/shared", str(shared))


def check(cluster: Cluster, shared: Path) -> None:
    rows = data_file("sst2/sentences.tsv").read_text().splitlines(keepends=True)
    (shared / "train.tsv").write_text("".join(rows[:2000]))
    tiny = ROOT / "examples/tiny-model"
    train("classify", shared / "bert", model=tiny, from_scratch=True, train=shared / "train.tsv", steps=1)
    script, log = manual_script(shared), shared / "run/metrics.jsonl"

    cluster.finish(cluster.submit(script.replace("--mpi=pmix", "--mpi=none")), 2, "Use srun --mpi=pmix")
    job = cluster.submit(script)
    wait_until(lambda: log.exists() and log.stat().st_size, "the job has taken a step")
    cluster.run("head", "scancel", "--signal=USR1", job)
    cluster.finish(job, 138, "--resume")
    cluster.finish(cluster.submit(script), 0, "resum")

    train("classify", shared / "local", model=shared / "bert", train=shared / "train.tsv", workers=4)
    if (shared / "run/model.safetensors").read_bytes() != (shared / "local/model.safetensors").read_bytes():
        sys.exit("error: the model differs from that of four local workers")
    print(f"{cluster.run('head', 'sinfo', '--version')}: the stopped and resumed job matches four local workers")


if __name__ == "__main__":
    os.environ["PATH"] = f"{PROGRAM.parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as name, Network(["head", "a", "b"]) as hosts:
        Path(name).chmod(0o755)  # munged insists that every user can reach its socket.
        check(Cluster(hosts, Path(name)), Path(name))
