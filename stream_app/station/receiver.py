"""One place that alerts go to, through Apprise."""

import hashlib
import logging
import re
from urllib.parse import unquote

from msgspec import Struct

from stream_app.errors import StridulaError

# Chat services take these for a call on people's attention, whatever the text's format.
_MENTION = re.compile(r"@(?=(everyone|here|channel|all|room)\b)|<(?=[@!#])")

for _name in ("apprise", "urllib3"):  # their messages quote URLs
    logging.getLogger(_name).propagate = False


class Alert(Struct, frozen=True):
    title: str
    body: str
    is_trouble: bool
    raised_ms: int


class Receiver:
    """`name` is safe to show, and `key` to store."""

    def __init__(self, url: str, number: int) -> None:
        from apprise import Apprise  # large, and most stations have no receiver

        self._apprise = Apprise()
        if not self._apprise.add(url) or len(self._apprise) != 1:
            raise StridulaError(
                f"--notify number {number} is not a URL that Apprise knows, such as "
                "ntfys://HOST/TOPIC or jsons://HOST/PATH for a webhook"
            )
        self.name = f"receiver {number} ({self._apprise[0].service_name})"
        self.key = hashlib.scrypt(url.encode(), salt=b"stridula", n=2**12, r=8, p=1, dklen=8).hex()
        self._secrets = set(re.findall(r"\w+", f"{url} {unquote(url)}".partition(":")[2]))

    def deliver(self, alert: Alert) -> str | None:
        """Give the cause if it fails."""
        with self._apprise.notify(
            title=_inert(" ".join(alert.title.split())),
            body=_inert(alert.body),
            notify_type="warning" if alert.is_trouble else "info",
            body_format="text",
        ) as outcome:
            if outcome:
                return None
            cause = next((entry.message for entry in outcome.logs()), "no answer")
        return re.sub(r"\w+", lambda word: "…" if word[0] in self._secrets else word[0], cause)


def _inert(text: str) -> str:
    return _MENTION.sub("\\g<0>\N{WORD JOINER}", text)
