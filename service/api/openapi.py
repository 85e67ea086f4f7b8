"""Describes, for the OpenAPI document, what routes read by themselves."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from rsvr.service.api.dependencies import example
from rsvr.service.api.guard import Need, need_of
from rsvr.service.api.request_options import Options, text_form

BINARY = {"schema": {"type": "string", "format": "binary"}}


def describe_files(*further: str) -> dict[str, Any]:
    files = dict.fromkeys(("file", *further), BINARY["schema"])
    return {
        "multipart/form-data": {"schema": {"type": "object", "properties": files, "required": ["file"]}},
        "application/octet-stream": BINARY,
    }


def describe_upload(schema: type[Options], body: dict[str, Any], **query: Any) -> dict[str, Any]:
    """`body` and `query` are an example that succeeds."""
    return {
        "parameters": describe_query(schema, schema.text_keys(), **query),
        **describe_body({**describe_json(schema, body), **describe_files(*schema.further_files)}),
    }


def describe_body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


def describe_json(schema: type[BaseModel], body: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": _json_schema(schema), "example": body}}


def describe_query(schema: type[BaseModel], keys: list[str], **examples: Any) -> list[dict[str, Any]]:
    properties, parameters = _json_schema(schema)["properties"], []
    for key in keys:
        # Swagger UI would send a default, which could then contradict the body.
        shape = {word: value for word, value in properties[key].items() if word != "default"}
        shape = {**shape.pop("anyOf", [{}])[0], **shape}
        meaning = shape.pop("description", "")
        if text_form(schema, key) == "json":
            shape, meaning = {"type": "string"}, f"{meaning} JSON text."
        parameters.append({"name": key, "in": "query", "description": meaning, "schema": shape})
        if key in examples:
            parameters[-1]["examples"] = example(examples[key])
    return parameters


def finish_document(app: FastAPI) -> None:
    """Declares the key, which gives Swagger UI its Authorize button, and lets examples be sent."""
    document = app.openapi()
    scheme = {"type": "http", "scheme": "bearer", "description": "RSVR_API_KEY, if the service has one."}
    document["components"]["securitySchemes"] = {"key": scheme}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parameters = operation.get("parameters", [])
            need = need_of({"method": method.upper(), "path": path, "query_string": parameters})
            if need is not Need.NOTHING:
                operation["security"] = [{"key": []}, {}]
            for parameter in parameters:
                if "examples" in parameter:  # Swagger UI would send the default instead
                    parameter["schema"].pop("default", None)


def _json_schema(schema: type[BaseModel]) -> Any:
    document = schema.model_json_schema()
    definitions = document.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else {}
        return {key: inline(value) for key, value in {**target, **node}.items() if key != "$ref"}

    return inline(document)
