"""The HTTP client. Importing it loads none of the numerics."""

from rsvr.core.model.summary import Event, Totals
from rsvr.service.client.client import Client
from rsvr.service.client.exceptions import ClientError, JobFailed, ServerError, Unreachable
from rsvr.service.common.views import (
    InversePredictions,
    Job,
    Labels,
    ModelEntry,
    ModelVersion,
    Outlier,
    Predictions,
    Scores,
)

__all__ = [
    "Client",
    "ClientError",
    "Event",
    "InversePredictions",
    "Job",
    "JobFailed",
    "Labels",
    "ModelEntry",
    "ModelVersion",
    "Outlier",
    "Predictions",
    "Scores",
    "ServerError",
    "Totals",
    "Unreachable",
]
