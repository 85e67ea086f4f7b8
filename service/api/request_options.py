"""A request's options, which may come as JSON keys, query parameters or form fields."""

from collections.abc import Collection, Iterable, Mapping
from functools import cache
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from rsvr.core.common.errors import InputError, suggest
from rsvr.core.common.wording import describe_violations, listing, quote
from rsvr.core.tables import ReadOptions, parse_json
from rsvr.core.tables.read_options import INFER
from rsvr.service.api.error_replies import UnknownQueryKey

Schema = TypeVar("Schema", bound=BaseModel)

QUERY_KEY = "query key"


class Options(ReadOptions):
    """The keys of a route's JSON body. It both checks a request and documents it."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())

    json_only: ClassVar[tuple[str, ...]] = ()
    """The keys that carry the data, in place of a file."""

    further_files: ClassVar[tuple[str, ...]] = ()
    """The fields of a form, beside `file`, that may hold a file."""

    @classmethod
    @cache
    def text_keys(cls) -> list[str]:
        """The keys that a query or a form may have too."""
        own_first = sorted(cls.model_fields, key=lambda key: key in _READING)
        return [key for key in own_first if key not in cls.json_only]

    @property
    def reading(self) -> ReadOptions:
        given = self.model_fields_set & _READING
        return ReadOptions(**{key: getattr(self, key) for key in given}) if given else INFER


_READING = frozenset(ReadOptions.model_fields)


def unknown(key: str, known: Collection[str], kind: str) -> InputError:
    offer = f"The known ones are {listing(list(known), most=50)}." if known else "This route takes none."
    error = UnknownQueryKey if kind == QUERY_KEY else InputError
    return error(f"Unknown {kind} {quote(key)}.{suggest(key, known)} {offer}")


def refuse_unknown(keys: Iterable[str], known: Collection[str], kind: str) -> None:
    for key in keys:
        if key not in known:
            raise unknown(key, known, kind)


@cache
def text_form(schema: type[BaseModel], key: str) -> Literal["plain", "repeated", "json"]:
    """How a query or a form gives an option: a list of names by repeating it, other structures as JSON."""
    for kind in _alternatives(schema.model_fields[key].annotation):
        origin = get_origin(kind) or kind
        if origin in (list, tuple) and get_args(kind) in ((str,), (str, ...)):
            return "repeated"
        if isinstance(origin, type) and issubclass(origin, list | tuple | Mapping | BaseModel):
            return "json"
    return "plain"


def fields_from_text(items: Iterable[tuple[str, str]], schema: type[BaseModel]) -> dict[str, Any]:
    """The fields of a query or a form, as a JSON body would hold them."""
    fields: dict[str, Any] = {}
    for key, text in items:
        form = text_form(schema, key) if key in schema.model_fields else "plain"
        if form == "repeated":
            fields.setdefault(key, []).append(text)
        elif key in fields:
            raise repeated(key)
        else:
            fields[key] = _from_json(key, text) if form == "json" else text
    return fields


def repeated(key: str) -> InputError:
    return InputError(f"{quote(key)} is given more than once.")


def merge(query: Mapping[str, Any], body: Mapping[str, Any]) -> dict[str, Any]:
    for key in query.keys() & body.keys():
        value = body[key]
        same = value if isinstance(value, str | list | dict) else str(value).lower()
        if query[key] != same:
            raise InputError(f"{quote(key)} has one value in the query and another in the body.")
    return {**query, **body}


def validate(schema: type[Schema], fields: Any) -> Schema:
    if not isinstance(fields, dict):
        raise InputError("The body must be a JSON object.")
    # Pydantic would list every one of a million unknown keys.
    refuse_unknown(fields, schema.model_fields, "option")
    try:
        return schema.model_validate({key: value for key, value in fields.items() if value is not None})
    except ValidationError as error:
        faults = error.errors(include_url=False)
    for fault in faults:
        if fault["type"] == "extra_forbidden":
            *parents, key = map(str, fault["loc"])
            refuse_unknown([key], _nested(schema, parents).model_fields, f"{quote(parents[0])} key")
    raise InputError(describe_violations(faults))


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [kind for member in get_args(annotation) for kind in _alternatives(member)]
    return [annotation]


def _nested(schema: type[BaseModel], path: list[str]) -> type[BaseModel]:
    for key in path:
        if field := schema.model_fields.get(key):  # the rest are positions in lists
            kinds = (field.annotation, *get_args(field.annotation))
            schema = next(kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel))
    return schema


def _from_json(key: str, text: str) -> Any:
    try:
        return parse_json(text.encode())
    except InputError as error:
        raise InputError(f"{quote(key)} must be a JSON object or list. {error}") from None
