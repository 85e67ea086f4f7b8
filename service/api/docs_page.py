"""Swagger UI and the OpenAPI document, with no outside file and at whatever path a proxy puts them."""

from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from rsvr.service.api.proxies import prefix_of
from rsvr.service.api.replies import json_reply

_SWAGGER = {
    "tryItOutEnabled": True,
    "syntaxHighlight": False,
    "validatorUrl": None,
    "defaultModelsExpandDepth": 0,
}


def add_docs(app: FastAPI) -> None:
    async def page(request: Request) -> Response:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title=f"{app.title} - Swagger UI",
            swagger_js_url="docs/static/swagger-ui-bundle.js",
            swagger_css_url="docs/static/swagger-ui.css",
            swagger_favicon_url="docs/static/favicon.png",
            swagger_ui_parameters=_SWAGGER,
        )

    async def document(request: Request) -> Response:
        prefix = prefix_of(dict(request.scope["headers"]).get(b"x-forwarded-prefix")).decode()
        return json_reply(app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))

    app.add_route("/docs", page, include_in_schema=False)
    app.add_route("/openapi.json", document, include_in_schema=False)
    app.mount("/docs/static", StaticFiles(packages=[("fastapi_offline", "static")]))
