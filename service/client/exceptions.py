"""What the client raises."""

from rsvr.core.common.errors import RsvrError
from rsvr.service.common.views import Job


class ClientError(RsvrError):
    """A call to the service did not give its result."""


class Unreachable(ClientError, ConnectionError):
    """No reply came, however often the call was tried."""


class ServerError(ClientError):
    """The service refused the request. The message is its own."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class JobFailed(ClientError):
    """The job ended without a model."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        return self.job.error or f"Job {self.job.id} was {self.job.status}."
