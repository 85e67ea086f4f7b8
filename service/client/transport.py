"""One request: sent again while that is safe, and turned into an error if it fails."""

import itertools
import random
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import httpx
import orjson

from rsvr.service.client.exceptions import ServerError, Unreachable
from rsvr.service.client.payloads import Payload

_PASSING_STATUSES = {429, 502, 503, 504}
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 30.0
_NO_BODY = Payload()


class Transport:
    def __init__(self, url: str, api_key: str | None, timeout: float, retries: int) -> None:
        url = url if "://" in url else f"http://{url}"
        self._http = httpx.Client(
            base_url=url,
            # Plain HTTP needs no certificates, which are slow to load. An empty context trusts nobody.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True,
            headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 10)),
        )
        self._retries = retries
        self.timeout = timeout

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: Payload | Mapping[str, Payload] = _NO_BODY,
        *,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = True,
    ) -> bytes:
        """Several bodies go as the files of a form.

        A request that is not `repeatable` is sent again only if it cannot have arrived.
        """
        params = {key: _as_text(value) for key, value in (query or {}).items() if value is not None}
        if isinstance(body, Payload):
            headers = {"Content-Type": body.media_type, **(headers or {})}
        for attempt in itertools.count():
            may_retry = attempt < self._retries
            pause = _FIRST_PAUSE * 2**attempt * random.uniform(1, 1.5)
            try:
                with _opened(body) as content:
                    reply = self._http.request(method, path, params=params, headers=headers, **content)
            except httpx.TransportError as error:
                if not (may_retry and (repeatable or isinstance(error, _NEVER_SENT))):
                    host = self._http.base_url.netloc.decode()
                    raise Unreachable(f"No reply from {host}: {error}") from error
            else:
                if not (may_retry and repeatable and reply.status_code in _PASSING_STATUSES):
                    break
                asked = reply.headers.get("Retry-After", "")
                pause = max(pause, int(asked) if asked.isdecimal() else 0)
            time.sleep(min(pause, _LONGEST_PAUSE))
        if not reply.is_success:
            raise ServerError(_message(reply), reply.status_code)
        return reply.content


@contextmanager
def _opened(body: Payload | Mapping[str, Payload]) -> Iterator[dict[str, Any]]:
    """As httpx's arguments."""
    with ExitStack() as stack:
        if isinstance(body, Payload):
            yield {"content": stack.enter_context(body.opened())}
        else:
            yield {"files": {key: (key, stack.enter_context(part.opened())) for key, part in body.items()}}


def _as_text(value: Any) -> Any:
    """A list of names is repeated in the query. Any other list, and a mapping, is JSON text."""
    if isinstance(value, Mapping):
        value = dict(value)
    elif isinstance(value, str | bytes) or not isinstance(value, Iterable):
        return value
    else:
        value = list(value)
        if all(isinstance(item, str) for item in value):
            return value
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _message(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["detail"])
    except (ValueError, KeyError, TypeError):  # a proxy's page, not ours
        return f"{reply.status_code} {reply.reason_phrase}: {reply.text[:200]}"
