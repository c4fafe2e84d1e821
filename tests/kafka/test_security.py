"""TLS and SASL for every command, against a broker that demands them."""

import os
import socket
import ssl
import subprocess
from dataclasses import replace

import pytest
import soundfile
import trustme
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion
from cryptography.hazmat.primitives import serialization

from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection
from stream_app.kafka.topics import Topic, ensure_topics
from tests.support.broker import Broker
from tests.support.environment import STRIDULA, run_stridula
from tests.support.models import CRICKET_RATE
from tests.support.traffic import compare, synthetic_night
from tests.support.workers import PATIENCE_S, Observer, WorkerProcess, wait_for

PASSWORD = "correct-horse"
LOGIN = "org.apache.kafka.common.security"


def write_identity(authority, name, path):
    """Kafka wants the key as PKCS #8, before the certificate."""
    issued = authority.issue_cert(name)
    key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    pem = key.private_bytes(*formats, serialization.NoEncryption())
    path.write_bytes(pem + issued.cert_chain_pems[0].bytes())
    return path


@pytest.fixture(scope="module")
def ways(kafka_tools, tmp_path_factory):
    """A connection for each way to sign in, and one without security to look through."""
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    authority.cert_pem.write_to_path(ca := folder / "ca.pem")
    client = write_identity(authority, "client.example", folder / "client.pem")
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
            f'{LOGIN}.plain.PlainLoginModule required user_ada="{PASSWORD}";'
        ),
    }
    listeners = {"SASL": "SASL_SSL", "MUTUAL": "SSL"}
    with Broker(folder, listeners=listeners, settings=settings) as broker:
        admin = broker.admin()
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            info = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("ada", info, PASSWORD.encode())
            admin.alter_user_scram_credentials([user])["ada"].result()
        sasl = Connection(
            f"127.0.0.1:{broker.ports['SASL']}", ca_file=ca, username="ada", password=PASSWORD
        )
        mutual = f"127.0.0.1:{broker.ports['MUTUAL']}"
        yield {
            "open": Connection(broker.address),
            "certificate": Connection(mutual, ca_file=ca, cert_file=client, key_file=client),
            "scram-512": sasl,
            "scram-256": replace(sasl, sasl_mechanism="SCRAM-SHA-256"),
            "plain": replace(sasl, sasl_mechanism="PLAIN"),
        }


def environment(connection):
    settings = {f"STRIDULA_{k.upper()}": str(v) for k, v in vars(connection).items() if v}
    return os.environ | settings


@pytest.mark.parametrize("way", ["certificate", "plain", "scram-256", "scram-512"])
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


def test_watch(ways, tmp_path):
    env = environment(replace(ways["scram-512"], prefix="watched"))
    admin_view = replace(ways["open"], prefix="watched")
    with subprocess.Popen([*STRIDULA, "watch", "--port", "0"], env=env, cwd=tmp_path) as watch:
        try:
            with Observer(admin_view) as observer:
                assert wait_for(lambda: observer.ends(Topic.DETECTIONS), "it to create its topics")
        finally:
            watch.kill()


def test_a_wrong_password_ends_the_worker_with_one_line(ways, cricket_model_path, tmp_path):
    wrong = replace(ways["scram-512"], password="incorrect-horse")
    with WorkerProcess(cricket_model_path, wrong, tmp_path, env=environment(wrong)) as worker:
        assert worker.process.wait(PATIENCE_S) == 1
    assert worker.log.splitlines()[-1].startswith("Error: cannot sign in to Kafka")
    assert "horse" not in worker.log


@pytest.mark.parametrize("fault", ["another authority", "another name"])
def test_both_clients_verify_the_certificate(ways, fault):
    trusted = ways["plain"]
    port = int(trusted.broker.partition(":")[2])
    host = "localhost" if fault == "another name" else "127.0.0.1"
    ca_file = None if fault == "another authority" else trusted.ca_file
    connection = replace(trusted, broker=f"{host}:{port}", ca_file=ca_file)
    with pytest.raises(StridulaError, match=r"cannot sign in.*certificate verify failed"):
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
