"""What the benchmarks share: running either product, running the Java load, and the table of ratios."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
HBASE = str(HERE.parent / "test" / "hbase" / "hbase")
PORT = int(os.environ.get("ZK_PORT", "2181"))
CLIENT_JVM = "-Xms3g -Xmx3g -Xmn2g -XX:+UseParallelGC -XX:+AlwaysPreTouch"
PACED = {"get-paced", "mixed-paced", "mixed-compacting"}

# Figures by (workload, measure). For every measure but "per s", less is better.
Figures = dict[tuple[str, str], float]
FAILED = ("a workload", "failed")


class Server:
    """One product on one folder. Both products take the same commands and settings."""

    def __init__(self, binary: str, folder: Path, args: argparse.Namespace) -> None:
        self.binary, self.folder, self.args = binary, folder, args
        self.processes: list[subprocess.Popen[bytes]] = []

    def spawn(self, *command: str, jvm: str = "-Xmx1g") -> None:
        with open(self.folder / f"{command[1]}.log", "ab") as log:
            self.processes.append(subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"JAVA_OPTS": jvm}))

    def product(self, *command: str, jvm: str) -> None:
        settings = {
            "hbase.zookeeper.quorum": "127.0.0.1",
            "hbase.zookeeper.property.clientPort": PORT,
            "hbase.master.port": PORT + 1,
            "hbase.regionserver.port": PORT + 3,
            "hbase.master.info.port": -1,
            "hbase.regionserver.info.port": -1,
        }
        if self.args.hdfs:
            settings |= {"hbase.rootdir": f"hdfs://127.0.0.1:{PORT + 2}/hbase", "dfs.replication": 1}
        if self.args.no_fsync:
            settings["hbase.wal.hsync"] = "false"
        own = self.args.hbase_setting if self.binary == HBASE else self.args.minke_setting
        flags = [f"-D{key}={value}" for key, value in settings.items()] + [f"-D{setting}" for setting in own]
        self.spawn(self.binary, *command, *self.tls_flags(), *flags, jvm=jvm)

    def tls_flags(self) -> list[str]:
        """Return what servers and Java clients need for --tls. One certificate serves them all."""
        if not getattr(self.args, "tls", False):
            return []
        keys, trust = self.folder / "keys.p12", self.folder / "trust.pem"
        if not keys.exists():
            for command in (["-genkeypair", "-keyalg", "EC", "-dname", "CN=localhost", "-ext", "SAN=dns:localhost,ip:127.0.0.1"],
                            ["-exportcert", "-rfc", "-file", str(trust)]):
                subprocess.run(["keytool", *command, "-keystore", keys, "-storepass", "changeit"], check=True, capture_output=True)
        settings = ["server.netty.tls.enabled=true", "server.netty.tls.supportplaintext=false", "client.netty.tls.enabled=true",
                    f"rpc.tls.keystore.location={keys}", "rpc.tls.keystore.password=changeit", f"rpc.tls.truststore.location={trust}"]
        return [f"-Dhbase.{setting}" for setting in settings]

    def await_log(self) -> None:
        """Return once the log says that the master takes calls."""
        log = self.folder / ("master.log" if self.args.hdfs else "start.log")
        while not any(line in log.read_bytes() for line in (b"ready: ", b"Master has completed initialization")):
            if any(process.poll() is not None for process in self.processes):
                sys.exit("the server did not start:\n" + log.read_text()[-2000:])
            time.sleep(0.2)

    def start(self) -> None:
        if not self.args.hdfs:
            return self.product("start", str(self.folder / "data"), jvm=self.args.jvm)
        self.spawn(HBASE, "zookeeper", str(self.folder / "zookeeper"))
        self.spawn(HBASE, "hdfs", str(self.folder / "data"))
        while b"ready:" not in (self.folder / "hdfs.log").read_bytes():
            if self.processes[-1].poll() is not None:
                sys.exit("HDFS did not start:\n" + (self.folder / "hdfs.log").read_text()[-2000:])
            time.sleep(0.2)
        self.product("master", jvm="-Xmx1g")
        self.product("regionserver", jvm=self.args.jvm)

    def kill(self) -> None:
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()

    @property
    def pid(self) -> int:
        return self.processes[-1].pid

    def cpu_seconds(self) -> float:
        return sum(map(int, Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100

    def megabytes(self, field: str) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(field + ":")[1].split()[0]) / 1024


def new_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the flags that Server reads."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--hdfs", action="store_true", help="a master and a region server on ZooKeeper and HDFS")
    parser.add_argument("--no-fsync", action="store_true", help="neither product forces its log to disk")
    parser.add_argument("--jvm", default="-Xms4g -Xmx4g", help="HBase's JVM flags")
    parser.add_argument("--hbase-setting", action="append", default=[], metavar="KEY=VALUE", help="for HBase only")
    parser.add_argument("--minke-setting", action="append", default=[], metavar="KEY=VALUE", help="for Minke only")
    return parser


@contextlib.contextmanager
def scratch_server(binary: str, args: argparse.Namespace) -> Iterator[Server]:
    """Yield a server that has not started, on a folder that goes with it."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(binary, Path(folder), args)
        try:
            yield server
        finally:
            server.kill()


@contextlib.contextmanager
def clients() -> Iterator[str]:
    """Build the load generators. Yield gohbase's, and put Java's on the class path of `hbase java`."""
    classpath = subprocess.run([HBASE, "classpath"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    with tempfile.TemporaryDirectory() as build:
        subprocess.run(["javac", "-proc:none", "-cp", classpath, "-d", build, *(HERE / "java").glob("*.java")], check=True)
        subprocess.run(["go", "build", "-buildvcs=false", "-o", f"{build}/load", "."], cwd=HERE / "gohbase", check=True)
        os.environ["EXTRA_CP"] = build
        yield f"{build}/load"


def go_command(go_load: str, *arguments: str) -> list[str]:
    return [go_load, f"-zk=127.0.0.1:{PORT}", *arguments]


def record(figures: Figures, command: list[str], tables: str = "") -> None:
    """Run a load generator and keep the figures that it prints."""
    done = subprocess.run(command, input=tables, stdout=subprocess.PIPE, text=True, env=os.environ | {"JAVA_OPTS": CLIENT_JVM},
                          timeout=7200, check=False)
    if done.returncode:
        figures[FAILED] = 1
    for line in done.stdout.splitlines():
        result = json.loads(line)
        name, units = result["name"], result["units"]
        workload = name.split("/")[-1]
        if workload in PACED:
            figures[name, "p50 µs"], figures[name, "p99 µs"] = result["p50"], result["p99"]
            continue
        figures[name, "per s"] = units / result["seconds"]
        if workload not in ("create-drop", "compact-loaded"):
            figures[name, "server CPU µs"] = max(result["server_cpu"], 0.01) * 1e6 / units
        if workload not in ("create-drop", "compact-loaded", "compact"):
            figures[name, "client CPU µs"] = result["client_cpu"] * 1e6 / units
        if name == "load":
            figures[name, "longest ms"] = result["max"] / 1000
        # What a compaction writes is what the table then takes on disk.
        if name in ("load", "compact") and result["written"]:
            figures[name, "bytes written"] = result["written"] / units


def record_java(figures: Figures, server: Server, tables: list[dict[str, object]]) -> None:
    """Run Load.java on one table after another."""
    lines = (" ".join(f"{key}={value}" for key, value in (table | {"pid": server.pid}).items()) + "\n" for table in tables)
    record(figures, [HBASE, "java", "Load", *server.tls_flags()], "".join(lines))


def race_goals() -> Figures:
    lines = (line.split("\t") for line in (HERE / "goals.tsv").read_text().splitlines()[1:])
    return {(name, measure): float(ratio) for name, measure, ratio in lines}


def report(hbase: list[Figures], minke: list[Figures], goal_of: Callable[[str, str], float | None]) -> list[str]:
    """Print the table of medians, and return the goals that were missed."""
    keys = dict.fromkeys(key for figures in hbase + minke for key in figures)
    width = max([16, *(len(name) for name, _ in keys)]) + 2
    missed, cpu_ratios = [], []
    print(f"{'workload':{width}}{'measure':15}{'HBase':>12}{'Minke':>12}{'ratio':>8}{'goal':>6}")
    for key in keys:
        theirs, ours = (statistics.median([r[key] for r in runs if key in r] or [float("nan")]) for runs in (hbase, minke))
        ratio = ours / theirs if key[1] == "per s" else theirs / ours
        goal = goal_of(*key)
        goal = goal and round(max(1, goal), 1)
        short = bool(minke and hbase and goal and not ratio >= goal)
        missed += [" ".join(key)] * short
        cpu_ratios += [ratio] * (key[1] == "server CPU µs")
        print(f"{key[0]:{width}}{key[1]:15}{theirs:12.2f}{ours:12.2f}{ratio:8.1f}{goal or '':>6}{'  short' * short}")
        if short and len(minke) > 1:
            for product, runs in ("HBase", hbase), ("Minke", minke):
                print(f"    {product}'s rounds:", *(f"{r[key]:.2f}" for r in runs if key in r))
    if minke and hbase and cpu_ratios:
        print(f"geometric mean of the server CPU ratios: {statistics.geometric_mean(cpu_ratios):.1f}")
    return missed


def compare(parser: argparse.ArgumentParser, run: Callable[[Server, str, argparse.Namespace], Figures],
            goal_of: Callable[[str, str, argparse.Namespace], float | None]) -> None:
    """Be the main function of a benchmark that runs each product in turn."""
    parser.add_argument("minke", nargs="?", help="the minke binary; without it only HBase runs")
    parser.add_argument("--no-hbase", action="store_true", help="run only Minke")
    parser.add_argument("--rounds", type=int, default=1, help="alternating runs; the table shows medians")
    args = parser.parse_args()
    hbase: list[Figures] = []
    minke: list[Figures] = []
    products = [(os.path.abspath(args.minke), minke)] if args.minke else []
    with clients() as go_load:
        for binary, runs in (products + [(HBASE, hbase)] * (not args.no_hbase)) * args.rounds:
            with scratch_server(binary, args) as server:
                runs.append(run(server, go_load, args))
    missed = report(hbase, minke, lambda name, measure: goal_of(name, measure, args))
    if any(FAILED in figures for figures in hbase + minke):
        missed.append("a workload failed or got a wrong answer")
    if minke and hbase or missed:
        print(f"{len(missed)} goals missed" + ": " * bool(missed) + ", ".join(missed))
    sys.exit(bool(missed))
