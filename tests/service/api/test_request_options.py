from typing import Annotated, Literal

import httpx
from pydantic import BaseModel, Field

from rsvr.service.api.request_options import fields_from_text
from rsvr.service.client.transport import _as_text


class Shapes(BaseModel):
    names: list[str] | None = None
    kinds: dict[str, Literal["up", "down"]] = {}
    pair: Annotated[tuple[float | None, float | None], Field(description="")] | None = None
    numbers: list[float] = []
    word: Literal["a", "[1]"] | None = None


def test_an_options_type_says_how_it_travels_as_text():
    sent = {"names": ["a", "[b]"], "kinds": {"a": "up"}, "pair": [0, None], "numbers": [1.5], "word": "[1]"}
    query = httpx.QueryParams({key: _as_text(value) for key, value in sent.items()})
    assert query.get_list("names") == sent["names"]
    assert fields_from_text(query.multi_items(), Shapes) == sent
