"""What does not survive a fork."""

import os
import sys
from collections.abc import Callable

from rsvr.core.common.errors import FitError

_polars_owner: int | None = None


def after_fork(action: Callable[[], None]) -> None:
    """Run `action` in each forked child."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=action)


def claim_polars() -> None:
    """Call before work that needs polars' threads. It starts them once, and a child would wait for them."""
    global _polars_owner
    _polars_owner = _polars_owner or os.getpid()
    if _polars_owner != os.getpid():
        raise FitError(
            "This process was forked after its parent had read text or times, and polars, which reads them, "
            "hangs after a fork. Start processes with multiprocessing.get_context('spawn') or 'forkserver', "
            "or with joblib; or fork before the first fit or prediction."
        )
