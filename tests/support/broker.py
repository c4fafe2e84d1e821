"""Apache Kafka on loopback, run from jars that Maven resolves into `.cache/`.

`python -m tests.support.broker` runs one node on `KAFKA_PORT` (default 9092) until it is stopped.
"""

import fcntl
import hashlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)
from confluent_kafka.cimpl import NewPartitions

from tests.support.environment import ROOT

POM = Path(__file__).with_name("kafka-pom.xml")
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy-dependencies"
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m", "-Xmx512m"]
CLUSTER_ID = "c3RyaWR1bGEtdGVzdGluZw"


def kafka_jars():
    """The folder of the broker's jars, fetched once however many processes ask."""
    jars = ROOT / ".cache" / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    jars.parent.mkdir(exist_ok=True)
    with jars.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            scratch = jars.with_suffix(".part")
            shutil.rmtree(scratch, ignore_errors=True)
            maven = ["mvn", "-q", "-B", "-f", POM, "enforcer:enforce", COPY_JARS]
            maven.append(f"-DoutputDirectory={scratch}")
            subprocess.run(maven, check=True, stdout=sys.__stderr__)
            scratch.rename(jars)
    return jars


def class_archive():
    """Java's record of the classes that a broker loads, which cuts its start to a third."""
    archive = kafka_jars().with_suffix(".jsa")
    with archive.with_suffix(".jsa-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not archive.exists():
            with tempfile.TemporaryDirectory() as folder:
                first = Broker(folder)
                first.java_options = [f"-XX:ArchiveClassesAtExit={archive}"]
                with first:
                    first.process.terminate()
                    first.process.wait()
    return archive


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Broker:
    """A KRaft node that keeps its data in `folder`, so that it can be killed and started again.

    `address` is known before it starts. `listeners` adds named listeners, as name → protocol,
    whose ports are then in `ports`; `settings` overrides server properties.
    """

    def __init__(self, folder, port=None, listeners=None, settings=None, node_id=1):
        self.node_id = node_id
        self.folder = Path(folder)
        self.protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in self.protocols}
        self.ports["PLAINTEXT"] = port or self.ports["PLAINTEXT"]
        self.settings = settings or {}
        self.log = self.folder / "broker.log"
        self.process = self.java_options = None

    @property
    def address(self):
        return f"127.0.0.1:{self.ports['PLAINTEXT']}"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start the node and return when it answers."""
        properties = self.folder / "server.properties"
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            is_new = not properties.exists()
            properties.write_text("".join(f"{k}={v}\n" for k, v in self._properties().items()))
            if is_new:
                storage = ["format", "-t", CLUSTER_ID, "-c", properties]
                self._java("kafka.tools.StorageTool", *storage).wait()
            self.process = self._java("kafka.Kafka", properties)
            self._wait_until_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self):
        """Stop it as a power cut would."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()

    def admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        admin = self.admin()
        changes = [ConfigResource("topic", topic, incremental_configs=[entry])]
        [changed] = admin.incremental_alter_configs(changes).values()
        changed.result()

    def settings_of(self, topic):
        admin = self.admin()
        [described] = admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in described.result().items()}

    def add_partitions(self, topic, total):
        admin = self.admin()
        admin.create_partitions([NewPartitions(topic, total)])[topic].result()

    def allow(self, user, operation, kind, name):
        """Add an ACL, such as ("ada", "READ", "TOPIC", "stridula.chunks")."""
        admin, place = self.admin(), (ResourceType[kind], name, ResourcePatternType.LITERAL)
        acl = AclBinding(*place, f"User:{user}", "*", operation, "ALLOW")
        admin.create_acls([acl])[acl].result()

    def delete(self, topic):
        admin = self.admin()
        admin.delete_topics([topic])[topic].result()

    def _properties(self):
        listeners = {name: f"{name}://127.0.0.1:{port}" for name, port in self.ports.items()}
        return {
            "process.roles": "broker,controller",
            "node.id": self.node_id,
            "listeners": ",".join(listeners.values()),
            "advertised.listeners": ",".join(listeners.values()),
            "listener.security.protocol.map": ",".join(map(":".join, self.protocols.items())),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@127.0.0.1:{self.ports['CONTROLLER']}",
            "log.dirs": self.folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 2**21,
            # A node that was killed may register again once its old session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
            "initial.broker.registration.timeout.ms": 180_000,
            **self.settings,
        }

    def _java(self, main_class, *arguments):
        options = self.java_options or [f"-XX:SharedArchiveFile={class_archive()}"]
        command = ["java", *QUICK_START, *options, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        command += ["-Djava.net.preferIPv4Stack=true", "-cp", f"{kafka_jars()}/*"]
        with self.log.open("ab") as log:
            return subprocess.Popen([*command, main_class, *arguments], stdout=log, stderr=log)

    def _wait_until_ready(self):
        deadline = time.monotonic() + 180
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                if self.admin().list_topics(timeout=0.5).brokers:
                    return
            except KafkaException:
                continue
        raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-3000:]}")


class Cluster:
    """Several nodes. `address` lists both ports that each may have, as a name in DNS would."""

    def __init__(self, folder, size):
        self.nodes = [Broker(Path(folder) / str(n), node_id=n) for n in range(1, size + 1)]
        self._other_ports = [free_port() for _ in self.nodes]
        ports = [node.ports["PLAINTEXT"] for node in self.nodes] + self._other_ports
        self.address = ",".join(f"127.0.0.1:{port}" for port in ports)
        voters = (f"{node.node_id}@127.0.0.1:{node.ports['CONTROLLER']}" for node in self.nodes)
        settings = {
            "controller.quorum.voters": ",".join(voters),
            "offsets.topic.replication.factor": size,
            "broker.session.timeout.ms": 4000 if size == 1 else 8000,  # or a busy node is fenced
        }
        for node in self.nodes:
            node.settings = settings

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Together, since none answers without a quorum."""
        try:
            with ThreadPoolExecutor(len(self.nodes)) as threads:
                list(threads.map(Broker.start, self.nodes))
        except BaseException:
            self.kill()
            raise

    def kill(self):
        for node in self.nodes:
            node.kill()

    def move(self):
        """Bring every node back on its other port, so that no address that was learned works."""
        self.kill()
        for n, node in enumerate(self.nodes):
            node.ports["PLAINTEXT"], self._other_ports[n] = (
                self._other_ports[n],
                node.ports["PLAINTEXT"],
            )
        self.start()


def main():
    for name in ("java", "mvn"):
        if shutil.which(name) is None:
            sys.exit(
                f"Error: {name} is not installed; the local broker needs Java 25 and Maven 3.10"
            )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    port = int(os.environ.get("KAFKA_PORT", 9092))
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(
            f"Error: cannot listen on port {port} ({os.strerror(error.errno)}); set KAFKA_PORT"
        )
    try:
        with tempfile.TemporaryDirectory() as folder, Broker(folder, port) as broker:
            print(f"Apache Kafka is on {broker.address}. Ctrl-C stops it and deletes its data.")
            sys.stdout.flush()
            broker.process.wait()
            sys.exit(f"Kafka stopped:\n{broker.log.read_text()[-3000:]}")
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
