"""URLs, which may hold passwords, and the names that are safe to show in their place."""

import hashlib
import os
import re
from urllib.parse import urlsplit

from stream_app.errors import StridulaError

SCHEMES = ("http", "https", "rtsp", "rtsps", "mqtt", "mqtts")


def is_url(source: str) -> bool:
    # One slash is enough: a mistyped URL must not be quoted back as a missing file.
    return re.match(r"\s*[a-z][a-z0-9+]+:/", source, re.IGNORECASE) is not None


def public_name(url: str) -> str:
    """Host and port, and a short digest in place of the path, which is often the secret.

    Passwords are too easily guessed even for a digest, so it leaves out where cameras take them:
    `user:password@`, the query, and `name=value` pairs within the path.
    """
    try:
        parts = urlsplit(url)
        valid = parts.hostname and parts.port != 0 and parts.scheme in SCHEMES
    except ValueError:
        valid = False
    # A later @ means that a bare /, ? or # in the password has cut the host short.
    if not valid or "@" in parts.path + parts.query + parts.fragment:
        raise StridulaError(
            "the URL is not of the form SCHEME://[USER:PASSWORD@]HOST[:PORT]/PATH, with SCHEME one"
            f" of {', '.join(SCHEMES)}; in a password, write / ? # @ as %2F %3F %23 %40"
        )
    path = re.split(r"/[^/]*[=&;]", parts.path)[0].rstrip("/")
    digest = f"/{hashlib.sha256(os.fsencode(path)).hexdigest()[:6]}" if path else ""
    return parts.netloc.rpartition("@")[2] + digest
