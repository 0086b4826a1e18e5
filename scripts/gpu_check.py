"""Builds against this Python's torch from gpu-bundle.tar.xz, checks the GPU path, and writes one report.

It carries on past a failure. The exit status is 0 if the GPU checks ran and none failed, 1 if anything failed, and 3 if
nothing failed but there was no GPU.
"""

import argparse
import contextlib
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
BUNDLE = ROOT / "gpu-bundle.tar.xz"
WORK = ROOT / "build/gpu-check"
UNPACKED = WORK / "bundle"
PREFIX = UNPACKED / "prefix"
BUILD = WORK / "build"
CORES = len(os.sched_getaffinity(0))
AT_ONCE = max(1, min(8, CORES // 2))  # Each process takes a context on the GPU, and some start workers.

PASSED, FAILED, NOT_RUN = "passed", "FAILED", "not run"
Command = Sequence[str | Path]


@dataclass
class Result:
    name: str
    status: str
    output: str = ""


@dataclass
class Stage:
    title: str
    results: list[Result] = field(default_factory=list)
    seconds: float = 0

    def tally(self) -> str:
        counts = Counter(result.status for result in self.results)
        return ", ".join(f"{counts[status]} {status}" for status in (FAILED, PASSED, NOT_RUN) if counts[status])


def environment() -> dict[str, str]:
    """Open MPI has the path that it was built under inside it, and these move it."""
    moved = {f"{part}_PREFIX": str(PREFIX) for part in ("OPAL", "PRTE", "PMIX")}
    ours = {"LOCKSTEP_PROGRAM": str(BUILD / "bin/lockstep"), "LOCKSTEP_DATA": str(UNPACKED / "data")}
    offline = {"HF_HUB_OFFLINE": "1", "LOCKSTEP_CACHE": str(WORK / "cache"), "PYTHONUNBUFFERED": "1"}
    return {**os.environ, **moved, **ours, **offline}


class Checker:
    def __init__(self, seconds: float, jobs: int) -> None:
        self.deadline = time.monotonic() + seconds
        self.jobs = jobs

    def run(self, name: str, command: Command, share: float = 1, variables: Mapping[str, str] = {}) -> Result:
        """Gives `command` at most that share of the time left, so that one that hangs leaves some for the rest."""
        seconds = (self.deadline - time.monotonic()) * share
        if seconds < 1:
            return Result(name, FAILED, "no time was left to run it")
        log = WORK / f"{name.replace(' ', '-')}.log"
        with log.open("w") as file:
            try:
                variables = {**environment(), **variables}
                process = subprocess.Popen(
                    command, cwd=ROOT, env=variables, stdout=file, stderr=file, start_new_session=True
                )
            except OSError as error:
                return Result(name, FAILED, str(error))
            try:
                ending = f"exit status {status}" if (status := process.wait(seconds)) else ""
            except subprocess.TimeoutExpired:
                ending = f"stopped after {seconds:.0f} s"
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        return Result(name, FAILED if ending else PASSED, (log.read_text(errors="replace") + ending).strip())

    def build(self) -> list[Result]:
        torch = importlib.util.find_spec("torch")
        if torch is None or torch.origin is None:
            return [Result("configure", FAILED, f"{sys.executable} has no torch; name another with TORCH_PYTHON")]
        options = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_UNITY_BUILD": "ON",
            "CMAKE_PREFIX_PATH": PREFIX,
            "CMAKE_EXE_LINKER_FLAGS": f"-L{PREFIX}/lib",
            "CMAKE_SHARED_LINKER_FLAGS": f"-L{PREFIX}/lib",
            "Iconv_IS_BUILT_IN": "OFF",  # The bundle's header comes before glibc's.
            "LOCKSTEP_CUDA": "ON",
            "LOCKSTEP_TORCH": Path(torch.origin).parent,
            # Open MPI's compiler wrapper would name conda's compiler.
            "MPIEXEC_EXECUTABLE": PREFIX / "bin/mpirun",
            "MPI_SKIP_COMPILER_WRAPPER": "ON",
            "MPI_CXX_SKIP_MPICXX": "ON",
            "MPI_CXX_HEADER_DIR": PREFIX / "include",
            "MPI_CXX_LIB_NAMES": "mpi",
            "MPI_mpi_LIBRARY": PREFIX / "lib/libmpi.so",
        }
        flags = [f"-D{name}={value}" for name, value in options.items()]
        configured = self.run("configure", ["cmake", "-G", "Ninja", "-S", ROOT, "-B", BUILD, *flags])
        if configured.status == FAILED:
            return [configured]
        targets = ["lockstep", "gpu_test", "stand_in_test", "lockstep_on_stand_in", "mock_driver"]
        return [configured, self.run("compile", ["ninja", "-C", BUILD, "-k0", f"-j{self.jobs}", *targets], 0.7)]

    def pytorch(self) -> list[Result]:
        script = "import torch; print(torch.__version__, 'GPUs:', torch.cuda.device_count())"
        return [self.run("version", [sys.executable, "-c", script], 0.2)]

    def doctor(self, has_gpu: bool) -> list[Result]:
        device = "cuda" if has_gpu else "auto"
        return [self.run("doctor", [BUILD / "bin/lockstep", "doctor", "--workers", "2", "--device", device], 0.2)]

    def operations(self, program: str) -> list[Result]:
        """Each test has a process of its own, since a kernel's fault would fail all that came after it."""
        path = BUILD / "bin" / program
        listing = self.run(f"list {program}", [path, "--gtest_list_tests", "--gtest_filter=OnGpu.*"], 0.2)
        if listing.status == FAILED:
            return [listing]

        def one(name: str) -> Result:
            result = self.run(f"{program} {name}", [path, f"--gtest_filter=OnGpu.{name}"], 0.2)
            return Result(name, NOT_RUN if "[  SKIPPED ]" in result.output else result.status, result.output)

        with ThreadPoolExecutor(AT_ONCE) as pool:
            return list(pool.map(one, [line.strip() for line in listing.output.splitlines() if line.startswith("  ")]))

    def tasks(self, real: bool) -> list[Result]:
        records = WORK / "tasks.xml"
        records.unlink(missing_ok=True)
        command = [sys.executable, "-m", "pytest", "-p", "xdist.plugin", f"-n{AT_ONCE}", f"--junitxml={records}", "-v"]
        variables = {"PYTHONPATH": str(UNPACKED / "python"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        variables["LOCKSTEP_TEST_GPU"] = str(int(real))
        if real:
            variables["LOCKSTEP_TEST_TIMEOUT"] = "60"  # So that a hang fails its own test, and the others still report.
        whole = self.run("tasks", [*command, "--tb=short", "tests/end_to_end/test_gpu.py"], 0.55, variables)
        cases = ElementTree.parse(records).iter("testcase") if records.exists() else []
        results = [result_of(case) for case in cases]
        unexplained = whole.status == FAILED and all(result.status != FAILED for result in results)
        return [*results, whole] if unexplained else results

    def speed(self) -> list[Result]:
        if not (UNPACKED / "data").exists():
            return [Result("both tasks", NOT_RUN, "the bundle has no data")]
        shares = {"classify": 0.5, "mlm": 1.0}
        return [self.run(task, [sys.executable, "bench/gpu_speed.py", task], share) for task, share in shares.items()]


def result_of(case: ElementTree.Element) -> Result:
    for tag, status in {"failure": FAILED, "error": FAILED, "skipped": NOT_RUN}.items():
        if (element := case.find(tag)) is not None:
            return Result(
                case.attrib["name"], status, (element.text if status == FAILED else element.get("message")) or ""
            )
    return Result(case.attrib["name"], PASSED)


def unpack() -> None:
    if not BUNDLE.exists():
        sys.exit(f"error: {BUNDLE} is absent. Run `make gpu-bundle` on a machine with a network, and copy it here.")
    if absent := [tool for tool in ("cmake", "ninja") if shutil.which(tool) is None]:
        sys.exit(f"error: {' and '.join(absent)} must be on PATH")
    stamp = UNPACKED / "unpacked"
    if not stamp.exists() or stamp.stat().st_mtime < BUNDLE.stat().st_mtime:
        shutil.rmtree(UNPACKED, ignore_errors=True)
        UNPACKED.mkdir(parents=True)
        subprocess.run(["cmake", "-E", "tar", "xf", BUNDLE], cwd=UNPACKED, check=True)
        stamp.touch()


def report(stages: list[Stage], verdict: str) -> str:
    """What failed comes first and the table last, where it stays in sight."""
    lines = ["# GPU check", ""]
    for stage in stages:
        for result in stage.results:
            if result.status == FAILED or (stage.title in {"PyTorch", "machine", "speed"} and result.status == PASSED):
                shown = [line[:300] for line in excerpt(result.output.splitlines())]
                lines += [f"## {stage.title}: {result.name}: {result.status}", "", "```", *shown, "```", ""]
            elif result.status == NOT_RUN:
                lines += [f"Not run: {stage.title}: {result.name}: {reason_in(result.output)}", ""]
    lines += ["| stage | result | seconds |", "| --- | --- | --- |"]
    lines += [f"| {stage.title} | {stage.tally()} | {stage.seconds:.0f} |" for stage in stages]
    return "\n".join([*lines, "", verdict, ""])


def excerpt(lines: list[str]) -> list[str]:
    """The end of an output, after its first errors: a build goes on long past them."""
    return [line for line in lines[:-30] if "error" in line or "undefined reference" in line][:15] + lines[-30:]


def reason_in(output: str) -> str:
    """GoogleTest gives its reason on the line after "Skipped"."""
    return output.split(": Skipped\n")[-1].split("\n")[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=520, help="the time for all of it")
    parser.add_argument("--jobs", type=int, default=CORES, help="compilers at once")
    parser.add_argument("--report", type=Path, default=WORK / "report.md")
    arguments = parser.parse_args()
    checker = Checker(arguments.seconds, arguments.jobs)
    unpack()
    stages: list[Stage] = []

    def stage(title: str, work: Callable[[], list[Result]]) -> list[Result]:
        started = time.monotonic()
        stages.append(Stage(title, work(), time.monotonic() - started))
        print(f"{title}: {stages[-1].tally()}", flush=True)
        arguments.report.write_text(report(stages, "The check did not finish."))
        return stages[-1].results

    stage("build", checker.build)
    # PyTorch is asked, since a fault of ours must not pass for the absence of a GPU.
    has_gpu = "GPUs: 0" not in stage("PyTorch", checker.pytorch)[0].output
    stage("machine", lambda: checker.doctor(has_gpu))
    on_gpu: dict[str, Callable[[], list[Result]]] = {
        "operations and NCCL on the GPU": lambda: checker.operations("gpu_test"),
        "tasks and two workers on the GPU": lambda: checker.tasks(real=True),
        "speed": checker.speed,
    }
    for title, work in on_gpu.items():
        stage(title, work if has_gpu else lambda: [Result("all", NOT_RUN, "there is no GPU")])
    if not has_gpu:
        stage("operations on the CPU's stand-in for a GPU", lambda: checker.operations("stand_in_test"))
        stage("tasks on the CPU's stand-in for a GPU", lambda: checker.tasks(real=False))

    failed = any(result.status == FAILED for one in stages for result in one.results)
    verdict = "Some checks FAILED." if failed else "Every check that ran passed."
    text = report(stages, verdict + ("" if has_gpu else " There is no GPU here, so NOTHING RAN ON ONE."))
    arguments.report.write_text(text)
    print(f"\n{text}\nThis report is {arguments.report}, and the whole logs are in {WORK}.")
    return 1 if failed else 0 if has_gpu else 3


if __name__ == "__main__":
    sys.exit(main())
