"""Stridula from Python. See docs/library.md."""

from stream_app.api import *  # noqa: F403
from stream_app.api import __all__ as __all__
from stream_app.api import __getattr__ as __getattr__
