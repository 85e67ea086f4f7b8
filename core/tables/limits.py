"""The bounds on one input."""

from dataclasses import dataclass

from rsvr.core.common.errors import TooLargeError


@dataclass(frozen=True)
class Limits:
    """The most that one input may hold."""

    max_bytes: int = 2 << 30  # after decompression
    max_rows: int = 20_000_000
    max_columns: int = 5_000
    max_json_depth: int = 32

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(f"Unpacked, the data passes the limit of {self.max_bytes:,} bytes.")

    def check_shape(self, rows: int, columns: int) -> None:
        if rows > self.max_rows:
            raise TooLargeError(f"The table passes the limit of {self.max_rows:,} rows.")
        if columns > self.max_columns:
            raise TooLargeError(
                f"The table has {columns:,} columns, which passes the limit of {self.max_columns:,} columns."
            )
        # An empty or repeated cell takes no room in a file, but it does in memory.
        self.check_bytes(8 * rows * columns)


DEFAULT_LIMITS = Limits()
