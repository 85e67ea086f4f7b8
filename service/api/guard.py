"""Who may use the service: the holder of a key, or, when it has none, programs on this machine."""

import base64
import re
from enum import Enum, auto
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

from rsvr.service.settings import Settings

RawHeaders = dict[bytes, bytes]

_OPEN = re.compile(r"/(health|ready|ping|version|v2/health/(live|ready)|openapi\.json|docs(/.*)?)")
_PREDICTING = re.compile(r"/(predict|invocations|v2(/.*)?)")
_POSTING_TO_MODEL = re.compile(r"/models/[^/]+/(score|inverse)")
_ASKING_MODEL = re.compile(r"/models/[^/]+/(inverse|labels)")
_PORT = re.compile(r":\d*$")


class Need(Enum):
    NOTHING = auto()
    PREDICT_KEY = auto()
    FULL_KEY = auto()


def need_of(scope: Scope) -> Need:
    """A route that is not listed here needs the full key."""
    path = scope["path"]
    if path == "/ping" and scope["query_string"]:  # it tells whether a model exists
        return Need.PREDICT_KEY
    if _OPEN.fullmatch(path):
        return Need.NOTHING
    of_a_model = _POSTING_TO_MODEL if scope["method"] == "POST" else _ASKING_MODEL
    if _PREDICTING.fullmatch(path) or of_a_model.fullmatch(path):
        return Need.PREDICT_KEY
    return Need.FULL_KEY


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._key, self._predict_key = _as_bytes(settings.api_key), _as_bytes(settings.predict_key)
        self._hosts = frozenset(map(_host_name, ("localhost", *settings.allowed_hosts)))

    def admit(self, scope: Scope, headers: RawHeaders) -> None:
        """Raises the refusal, if there is one."""
        if self._key is None:
            _refuse_foreign_host(headers.get(b"host", b"localhost"), self._hosts)
            _refuse_foreign_page(scope["method"], headers)
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        scheme, key = scheme.lower(), key.strip()
        if scheme == b"basic":  # a browser repeats these credentials whichever page asks it to
            _refuse_foreign_page(scope["method"], headers)
            key = _password(key)
        elif scheme != b"bearer":
            key = b""
        if compare_digest(key, self._key):
            return
        need = need_of(scope)
        predicts = self._predict_key is not None and compare_digest(key, self._predict_key)
        if need is Need.NOTHING or (predicts and need is Need.PREDICT_KEY):
            return
        if predicts and scheme == b"bearer":
            raise HTTPException(403, "This key opens predictions and scoring only.")
        raise _challenge(from_program=scheme == b"bearer" or headers.get(b"sec-fetch-mode") == b"cors")


def _as_bytes(key: SecretStr | None) -> bytes | None:
    """A key that was read from a file may end with a line break, which no header can hold."""
    return None if key is None else key.get_secret_value().strip().encode()


def _password(credentials: bytes) -> bytes:
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


def _challenge(from_program: bool) -> HTTPException:
    """The Basic challenge makes a browser ask its user for the key."""
    schemes = [b"Bearer"] if from_program else [b"Bearer", b'Basic realm="rsvr", charset="UTF-8"']
    return HTTPException(
        401,
        "Send the service's key as 'Authorization: Bearer KEY'. In a browser, give it as the password.",
        Headers(raw=[(b"www-authenticate", scheme) for scheme in schemes]),
    )


def _host_name(host: str) -> str:
    return _PORT.sub("", host).strip("[]").lower()


@lru_cache(maxsize=64)
def _refuse_foreign_host(host: bytes, allowed: frozenset[str]) -> None:
    """A web page can point its own host name at this machine, and so pass for the same origin."""
    name = _host_name(host.decode("latin-1"))
    if name not in allowed and not _is_loopback(name):
        raise HTTPException(
            403, "The Host is not this machine. Set RSVR_API_KEY, or add it to RSVR_ALLOWED_HOSTS."
        )


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return False


def _refuse_foreign_page(method: str, headers: RawHeaders) -> None:
    """Browsers say where a request comes from. Other programs send neither header."""
    site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
    if site is None:
        foreign = origin is not None and origin.partition(b"://")[2] != headers.get(b"host")
    else:
        follows_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        foreign = site not in (b"same-origin", b"none") and not follows_link
    if foreign:
        raise HTTPException(403, "A web page from another origin may not use this service.")
