"""The HTTP client. Importing it loads none of the numerics."""

from rsvr.service.client.client import Client
from rsvr.service.client.exceptions import ClientError, JobFailed, ServerError, Unreachable
from rsvr.service.client.results import Job, ModelEntry, ModelVersion, Outlier, Predictions, Scores

__all__ = [
    "Client",
    "ClientError",
    "Job",
    "JobFailed",
    "ModelEntry",
    "ModelVersion",
    "Outlier",
    "Predictions",
    "Scores",
    "ServerError",
    "Unreachable",
]
