"""The memory that the requests in flight may hold between them."""

import threading

from starlette.requests import Request

from rsvr.core.common.errors import TooLargeError
from rsvr.core.model.model import Model
from rsvr.service.common.refusals import Unavailable

VERDICT_BYTES = 128  # of a row, as stored and as loaded

_FREE_BYTES = 128 << 10  # of each request, so that small ones go on while large ones have taken the rest


class Budget:
    def __init__(self, total: int) -> None:
        self.total, self.used = total, 0
        self.lock = threading.Lock()


class Claim:
    """One request's part. It claims bytes before it takes them, and the gateway releases them at its end."""

    __slots__ = ("_charged", "_wanted", "budget")

    def __init__(self, budget: Budget) -> None:
        self.budget, self._wanted, self._charged = budget, 0, 0

    def add(self, size: int) -> None:
        """It never waits: requests that each held a part would wait for one another."""
        self._wanted += size
        if self._wanted <= _FREE_BYTES:
            return
        budget, more = self.budget, self._wanted - self._charged
        if self._wanted > budget.total:
            raise TooLargeError(
                f"The request needs more than the limit of {budget.total / 2**20:,.0f} MiB of memory, "
                "which is a third of RSVR_API_MEMORY_LIMIT."
            )
        with budget.lock:
            if budget.used + more > budget.total:
                raise Unavailable(
                    "Other requests hold the service's memory (RSVR_API_MEMORY_LIMIT). Try again."
                )
            budget.used += more
            self._charged += more

    def release(self) -> None:
        if self._charged:
            with self.budget.lock:
                self.budget.used -= self._charged
        self._wanted = self._charged = 0


def claim_of(request: Request) -> Claim:
    claim: Claim = request.scope["claim"]
    return claim


def claim_training_table(request: Request, model: Model) -> None:
    """For the table as stored and as loaded, with its verdicts."""
    claim_of(request).add(model.summary.data.rows_read * (32 * len(model.encoding.notes) + VERDICT_BYTES))


def claim_model_file(request: Request, model: Model) -> None:
    """For the file as it is read or built, and as it is sent or stored."""
    claim_of(request).add(4 * model.nbytes)
