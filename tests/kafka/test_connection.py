import click
import pytest
from click.testing import CliRunner

from stream_app.cli.kafka_options import kafka_options
from stream_app.errors import StridulaError
from stream_app.kafka.connection import Connection


def test_a_password_turns_tls_on_and_is_never_shown():
    connection = Connection("kafka:9093", username="ada", password="hunter2")
    assert connection.client_config()["security.protocol"] == "SASL_SSL"
    assert "hunter2" not in repr(connection)


def test_an_address_that_holds_a_password_is_refused_without_quoting_it():
    with pytest.raises(StridulaError, match="HOST:PORT") as refusal:
        Connection("kafka://ada:hunter2@kafka:9092")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "settings", [{"prefix": "a b"}, {"username": "ada"}, {"cert_file": "a.pem"}]
)
def test_incomplete_settings_are_refused(settings):
    with pytest.raises(StridulaError):
        Connection("kafka:9092", **settings)


def test_options_are_also_variables():
    @click.command()
    @kafka_options()
    def command(connection):
        click.echo(f"{connection.servers} {connection.protocol} {connection.password}")

    variables = {"BROKER": "a:1, b:2", "USERNAME": "ada", "PASSWORD": "hunter2", "TLS": "false"}
    env = {f"STRIDULA_{name}": value for name, value in variables.items()}
    assert CliRunner().invoke(command, env=env).output == "['a:1', 'b:2'] SASL_PLAINTEXT hunter2\n"
    assert "hunter2" not in CliRunner().invoke(command, ["--help"], env=env).output
