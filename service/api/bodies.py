"""A request's body once it is in memory, and the files and fields of a form."""

import io
from dataclasses import dataclass
from typing import NamedTuple, Self

import orjson
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, create_form_parser

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import Limits
from rsvr.core.tables.packing import inflate

JSON_LENGTH = "Inference-Header-Content-Length"

_FORM_LIMITS = {"MAX_FIELDS": 10_000, "MAX_FIELD_SIZE": 256 << 10, "MAX_MEMORY_FILE_SIZE": float("inf")}


class Envelope(NamedTuple):
    """What a request says about its body."""

    media_type: str
    packed: bool
    json_length: str | None
    query: list[tuple[str, str]]

    @property
    def is_form(self) -> bool:
        return self.media_type.lower().startswith("multipart/form-data")


@dataclass(frozen=True, slots=True)
class RequestBody:
    """Unpacked, and in memory."""

    envelope: Envelope
    content: bytes

    @classmethod
    def unpack(cls, envelope: Envelope, data: bytes, limits: Limits) -> Self:
        try:
            return cls(envelope, inflate(data, limits) if envelope.packed else data)
        except TooLargeError:
            raise
        except InputError as error:
            raise InputError(f"The body is not packed as its Content-Encoding says. {error}") from None

    @classmethod
    def in_reader(cls, envelope: bytes, data: bytes, limits: Limits) -> Self:
        """From the first two inputs of a task that `Received.hand_over` runs."""
        return cls.unpack(Envelope(*orjson.loads(envelope)), data, limits)

    def files(self, *further: str) -> tuple[dict[str, bytes], list[tuple[str, str]]]:
        """A form's `file`, any `further` ones, and its fields. Any other body is itself the `file`."""
        if not self.envelope.is_form:
            return {"file": self.content}, []
        fields, parts = list[Field](), list[File]()
        try:
            headers = {"Content-Type": self.envelope.media_type.encode("latin-1")}
            parser = create_form_parser(headers, fields.append, parts.append, _FORM_LIMITS)
            parser.write(self.content)
            parser.finalize()
        except FormParserError as error:
            raise InputError(f"The form cannot be read: {error}.") from None
        # A browser sends the fields that were left blank too.
        files = [(_text(part.field_name), _content(part)) for part in parts if part.size or part.file_name]
        names = [name for name, _ in files]
        if "file" not in names:
            raise InputError("The form needs a file in the field 'file', as in curl -F file=@table.csv.")
        if len(names) > len({"file", *further}.intersection(names)):
            known = " and one in ".join(map(repr, ("file", *further)))
            raise InputError(f"The form has too many files. It takes one in {known}.")
        return dict(files), [(_text(field.field_name), _text(field.value)) for field in fields if field.value]


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


def _content(part: File) -> bytes:
    assert isinstance(part.file_object, io.BytesIO)
    return part.file_object.getvalue()
