"""Where Kafka is and how to sign in to it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from stream_app.errors import StridulaError

if TYPE_CHECKING:
    import ssl

DEFAULT_PREFIX = "stridula"
SASL_MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
_SERVER = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?")
_PREFIX = re.compile(r"[A-Za-z0-9._-]{1,200}")


@dataclass(frozen=True)
class Connection:
    """A cluster, as `HOST:PORT[,HOST:PORT...]`, and the prefix of the topics to use on it.

    Unless `tls` says otherwise, TLS is on as soon as there is a user name or a certificate, so
    that a password is never sent in the clear by oversight. Certificates are always verified.
    """

    broker: str
    prefix: str = DEFAULT_PREFIX
    tls: bool | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    sasl_mechanism: str = SASL_MECHANISMS[0]
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # The address is not quoted back: one that is not HOST:PORT may hold a password.
        if not all(_SERVER.fullmatch(server) for server in self.servers):
            raise StridulaError("the broker must be HOST:PORT, or several with commas between")
        if not _PREFIX.fullmatch(self.prefix):
            raise StridulaError(
                f"{self.prefix!r} cannot begin a topic's name: use letters, digits, '.', '_', '-'"
            )
        if (self.username is None) != (self.password is None):
            raise StridulaError("SASL needs both --username and STRIDULA_PASSWORD")
        if (self.cert_file is None) != (self.key_file is None):
            raise StridulaError("a client certificate needs both --cert-file and --key-file")
        if self.ca_file or self.cert_file:
            self._check_certificates()
        if self.tls is False and (self.ca_file or self.cert_file):
            raise StridulaError("certificates are of no use with --no-tls: leave one of them out")

    def _check_certificates(self) -> None:
        try:
            self.tls_context()
        except OSError as error:
            files = ", ".join(str(f) for f in (self.ca_file, self.cert_file, self.key_file) if f)
            raise StridulaError(
                f"cannot use {files} ({error.strerror}): give PEM files, and a key that belongs "
                "to the certificate and has no password"
            ) from None

    @property
    def servers(self) -> list[str]:
        return [server.strip() for server in self.broker.split(",")]

    @property
    def uses_tls(self) -> bool:
        implied = bool(self.username or self.ca_file or self.cert_file)
        return implied if self.tls is None else self.tls

    @property
    def protocol(self) -> str:
        transport = "SSL" if self.uses_tls else "PLAINTEXT"
        return f"SASL_{transport}" if self.username else transport

    def tls_context(self) -> ssl.SSLContext:
        """The same trust and identity, for clients that use Python's own TLS."""
        import ssl

        context = ssl.create_default_context(cafile=self.ca_file)
        # As librdkafka has it. Strictness refuses an authority made by plain `openssl req -x509`.
        context.verify_flags &= ~(ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN)
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file, password="")
        return context

    def certificate_fault(self) -> str | None:
        """What is wrong with a broker's certificate, if anything. Neither Kafka client says."""
        import socket
        import ssl

        for server in self.servers if self.uses_tls else ():
            address = urlsplit(f"//{server}")
            try:
                with socket.create_connection((address.hostname, address.port or 9092), 3) as plain:
                    self.tls_context().wrap_socket(plain, server_hostname=address.hostname).close()
            except ssl.SSLCertVerificationError as error:
                return f"certificate verify failed for {server}: {error.verify_message}"
            except OSError, ValueError:
                continue
        return None

    def client_config(self, **callbacks: Any) -> dict[str, Any]:
        """Settings for any confluent-kafka client. They hold the password: never log them."""
        config: dict[str, Any] = {
            "bootstrap.servers": ",".join(self.servers),
            "security.protocol": self.protocol,
            "client.id": "stridula",
            "reconnect.backoff.max.ms": 1000,
            "allow.auto.create.topics": False,  # it would skip our partitions and retention
            "log_level": 0,  # faults come through `error_cb` and delivery reports instead
        }
        if self.ca_file:
            config["ssl.ca.location"] = str(self.ca_file)
        if self.cert_file:
            config["ssl.certificate.location"] = str(self.cert_file)
            config["ssl.key.location"] = str(self.key_file)
        if self.username:
            config["sasl.mechanism"] = self.sasl_mechanism
            config["sasl.username"] = self.username
            config["sasl.password"] = self.password
        return config | callbacks
