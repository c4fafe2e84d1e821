"""TLS, SASL and ACLs for every command, against a broker that demands them."""

import os
import re
import socket
import ssl
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
import soundfile
import trustme
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from cryptography.hazmat.primitives import serialization

from stream_app.errors import StridulaError
from stream_app.kafka.archive import Archive
from stream_app.kafka.connection import Connection
from stream_app.kafka.consumer import ResultReader
from stream_app.kafka.topics import Topic, ensure_topics
from tests.support.broker import Broker
from tests.support.environment import ROOT, program, run_stridula
from tests.support.models import CRICKET_RATE
from tests.support.traffic import compare, synthetic_night
from tests.support.workers import PATIENCE_S, Observer, WorkerProcess, listed_sounds, page_of

PASSWORD = "correct-horse"
LOGIN = "org.apache.kafka.common.security"
USERS = ("ada", "send", "worker", "watch", "run", "ResultReader")  # Ada may do anything


def write_identity(authority, name, path):
    """Kafka wants the key as PKCS #8, before the certificate."""
    issued = authority.issue_cert(name)
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    pem = key.private_bytes(*formats, serialization.NoEncryption())
    path.write_bytes(pem + issued.cert_chain_pems[0].bytes())
    return path


@pytest.fixture(scope="module")
def secure_broker(kafka_tools, tmp_path_factory):
    """Its authority is made as most guides do, without the key usage that strict checks demand."""
    folder = tmp_path_factory.mktemp("secure")
    ca, key = folder / "ca.pem", folder / "ca.key"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=Pond"]
    subprocess.run([program("openssl"), *request, "-keyout", key, "-out", ca], check=True)
    authority = trustme.CA.from_pem(ca.read_bytes(), key.read_bytes())
    write_identity(authority, "client.example", folder / "client.pem")
    passwords = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
    scram = f"{LOGIN}.scram.ScramLoginModule required;"
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": write_identity(authority, "127.0.0.1", folder / "server.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca,
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasl.plain.sasl.jaas.config": (
            f"{LOGIN}.plain.PlainLoginModule required {passwords};"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ada",
        "ssl.principal.mapping.rules": "RULE:^.*$/ada/",
    }
    listeners = {"SASL": "SASL_SSL", "MUTUAL": "SSL"}
    with Broker(folder, listeners=listeners, settings=settings) as broker:
        admin = broker.admin()
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("ada", info, PASSWORD.encode())
            admin.alter_user_scram_credentials([user])["ada"].result()
        yield broker


@pytest.fixture(scope="module")
def ways(secure_broker):
    """A connection for each way to sign in, and one without security to look through."""
    ca, client = secure_broker.folder / "ca.pem", secure_broker.folder / "client.pem"
    sasl, mutual = (f"127.0.0.1:{secure_broker.ports[name]}" for name in ("SASL", "MUTUAL"))
    scram = Connection(sasl, ca_file=ca, username="ada", password=PASSWORD)
    return {
        "open": Connection(secure_broker.address),
        "certificate": Connection(mutual, ca_file=ca, cert_file=client, key_file=client),
        "scram-512": scram,
        "scram-256": replace(scram, sasl_mechanism="SCRAM-SHA-256"),
        "plain": replace(scram, sasl_mechanism="PLAIN"),
    }


def environment(connection):
    settings = {f"STRIDULA_{k.upper()}": str(v) for k, v in vars(connection).items() if v}
    return os.environ | settings


@pytest.mark.parametrize("way", ["certificate", "scram-256"])
def test_send_and_worker(ways, way, cricket_model, cricket_model_path, tmp_path):
    connection, night = replace(ways[way], prefix=way), synthetic_night(CRICKET_RATE, seed=2)
    soundfile.write(tmp_path / "night.wav", night.samples, CRICKET_RATE)
    env = environment(connection)
    with WorkerProcess(cricket_model_path, connection, tmp_path, "--verbose", env=env) as worker:
        sent = run_stridula("send", tmp_path / "night.wav", env=env)
        assert sent.returncode == 0, sent.stderr
        worker.wait_until_ready()
        with Observer(replace(ways["open"], prefix=way)) as observer:
            worker.wait_for(observer.is_all_acked, "acks")
            run = dict(next(observer.read(Topic.CHUNKS)).headers())["run"].decode()
            _, faults = compare({("night", run): night.replayed(cricket_model)}, observer.output())
    assert not faults
    assert PASSWORD not in worker.log + sent.stderr


def test_demo(ways):
    done = run_stridula("demo", "--headless", "--seconds", 0.5, env=environment(ways["scram-512"]))
    assert done.returncode == 0, done.stderr


def documented_acls():
    """Yield (user, operation, kind, suffix) for each name in the manual's table."""
    page = (ROOT / "docs" / "operations.md").read_text()
    for row in re.search(r"\| Who .*?\n\n", page, re.DOTALL)[0].splitlines()[2:-1]:
        [user], *cells = (re.findall(r"`(\S+)`", cell) for cell in row.split("|")[1:-1])
        rights = ("READ", "TOPIC"), ("WRITE", "TOPIC"), ("READ", "GROUP")
        for right, suffixes in zip(rights, cells, strict=True):
            yield from ((user, *right, suffix) for suffix in suffixes)


def test_the_acls_in_the_manual_are_enough(secure_broker, ways, cricket_model_path, tmp_path):
    users = {user: replace(ways["plain"], prefix="acl", username=user) for user in USERS}
    ensure_topics(users["ada"], *Topic)
    for *acl, suffix in documented_acls():
        secure_broker.allow(*acl, f"acl.{suffix}")
    night = tmp_path / "night.wav"
    soundfile.write(night, synthetic_night(CRICKET_RATE, seed=2).samples, CRICKET_RATE)
    envs = {user: environment(connection) for user, connection in users.items()}
    station = ["run", cricket_model_path, night, "--stream", "station", "--data", tmp_path / "run"]
    with (
        WorkerProcess(cricket_model_path, users["worker"], tmp_path, env=envs["worker"]) as worker,
        page_of(["watch"], tmp_path, env=envs["watch"]) as page,
        page_of(station, tmp_path, env=envs["run"]),
        ResultReader(users["ResultReader"], (Topic.DETECTIONS,)) as reader,
        closing(Archive(users["watch"])) as archive,
    ):
        sent = run_stridula("send", night, env=envs["send"])
        assert sent.returncode == 0, sent.stderr
        both, heard = {"night", "station"}, set()
        worker.wait_for(
            lambda: heard.update(r.stream for r in reader.poll(1)) or heard == both, "both"
        )
        worker.wait_for(lambda: {s["station"] for s in listed_sounds(page)} == both, "the page")
        assert archive.latest("night", 5, None)[0]
    assert "Not up to date" not in (tmp_path / "watch.log").read_text()
    with pytest.raises(StridulaError, match=r"may not see the topic acl\.memberships"):
        ResultReader(users["send"])
    with (
        pytest.raises(StridulaError, match="Group authorization failed"),
        ResultReader(users["ResultReader"], group="forbidden") as reader,
    ):
        reader.poll(PATIENCE_S)
    with WorkerProcess(
        cricket_model_path, users["worker"], tmp_path, "--group", "forbidden", env=envs["worker"]
    ) as worker:
        assert worker.process.wait(PATIENCE_S) == 1
    assert re.search("Group ?Authorization.*forbidden", worker.log), worker.log
    assert "Traceback" not in worker.log


def test_a_wrong_password_ends_the_worker_with_one_line(ways, cricket_model_path, tmp_path):
    wrong = replace(ways["scram-512"], password="incorrect-horse")
    with WorkerProcess(cricket_model_path, wrong, tmp_path, env=environment(wrong)) as worker:
        assert worker.process.wait(PATIENCE_S) == 1
    assert worker.log.splitlines()[-1].startswith("Error: cannot sign in to Kafka")
    assert "horse" not in worker.log


@pytest.mark.parametrize("fault", ["local issuer", "Hostname mismatch"])
def test_both_clients_verify_the_certificate(ways, fault):
    trusted = ways["plain"]
    port = int(trusted.broker.partition(":")[2])
    host = "localhost" if fault == "Hostname mismatch" else "127.0.0.1"
    ca_file = None if fault == "local issuer" else trusted.ca_file
    connection = replace(trusted, broker=f"{host}:{port}", ca_file=ca_file)
    with pytest.raises(StridulaError, match=f"cannot sign in.*certificate verify failed.*{fault}"):
        ensure_topics(connection, Topic.CHUNKS, timeout=PATIENCE_S)
    with (
        socket.create_connection(("127.0.0.1", port)) as plain,
        pytest.raises(ssl.SSLCertVerificationError),
    ):
        connection.tls_context().wrap_socket(plain, server_hostname=host)


def test_a_file_that_is_no_certificate_is_named(tmp_path):
    (tmp_path / "ca.pem").write_text("hello")
    with pytest.raises(StridulaError, match=r"ca\.pem.*PEM"):
        Connection("kafka:9093", ca_file=tmp_path / "ca.pem")
