"""Avro messages, whose schemas are in a registry."""

from typing import Any

from stream_app.errors import InputError, StridulaError

_NO_SUCH_SCHEMA = 40403


class Avro:
    """A registry that cannot be asked is an error of the worker's, and never of the message."""

    def __init__(self, url: str) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient
            from confluent_kafka.schema_registry.avro import AvroDeserializer
        except ImportError:
            raise StridulaError("--schema-registry needs `pip install 'stridula[avro]'`") from None
        try:
            self._registry = SchemaRegistryClient({"url": url})
        except ValueError:
            raise StridulaError("--schema-registry must be http[s]://HOST:PORT") from None
        self._deserialize = AvroDeserializer(self._registry)

    def __call__(self, value: bytes) -> Any:
        number = int.from_bytes(value[1:5])
        try:
            self._registry.get_schema(number)  # which it then remembers
        except Exception as error:  # its HTTP library, and so its errors, differ by release
            if getattr(error, "error_code", None) == _NO_SUCH_SCHEMA:
                raise InputError(f"the schema registry has no schema {number}") from None
            raise StridulaError(f"cannot ask the schema registry: {error}") from None
        try:
            return self._deserialize(value, None)
        except Exception as error:  # fastavro raises whatever its reading runs into
            raise InputError(f"the value does not fit its Avro schema ({error!r})") from None
