"""The app factory."""

from importlib.metadata import version
from threading import Event

from fastapi import Depends, FastAPI
from fastapi.routing import APIRoute
from starlette.types import ASGIApp

from rsvr.service.api import (
    error_replies,
    fit,
    inverting,
    jobs,
    mlflow,
    models,
    monitoring,
    naming,
    new_rows,
    open_inference,
    outliers,
    pages,
    predict,
    preview,
)
from rsvr.service.api.dependencies import refuse_unknown_query
from rsvr.service.api.docs_page import add_docs
from rsvr.service.api.gateway import Gateway
from rsvr.service.api.openapi import finish_document
from rsvr.service.backend import Backend

_DESCRIPTION = """
Regression on data with bad rows: send a table, get a robust model and the rows that it distrusts.

To try it, press **Execute** on each route from the top. The first fits a small model called `example`,
the others use it, and the last removes it. If the service has a key, enter it under **Authorize**.
"""

# The page of docs follows this order, so `models` comes last: it ends by deleting the example.
_ROUTES = (
    fit,
    new_rows,
    predict,
    inverting,
    jobs,
    outliers,
    pages,
    preview,
    naming,
    open_inference,
    mlflow,
    monitoring,
    models,
)
_DIRECT = (
    predict.predict_query,
    predict.predict_body,
    open_inference.infer,
    open_inference.version_infer,
    mlflow.invocations,
)


def create_app(backend: Backend, stopping: Event) -> ASGIApp:
    """Once `stopping` is set, requests that wait for a job answer with its state so far."""
    app = FastAPI(
        title="rsvr",
        version=version("rsvr"),
        description=_DESCRIPTION,
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
        dependencies=[Depends(refuse_unknown_query)],
        exception_handlers=error_replies.HANDLERS,
    )
    for module in _ROUTES:
        app.include_router(module.router)
    add_docs(app)
    finish_document(app)
    routes = [route for module in _ROUTES for route in module.router.routes if isinstance(route, APIRoute)]
    return Gateway(app, routes, [route for route in routes if route.endpoint in _DIRECT], backend, stopping)
