"""A Dask cluster, as an executor for the pass over the rows."""

from concurrent.futures import Executor
from typing import Any

from app.errors import NotReadyError

CONNECT_SECONDS = 10


class Cluster:
    """Connects when a table first proves large enough to share out."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None

    def executor(self) -> Executor:
        from distributed import Client

        if self._client is None:
            try:
                self._client = Client(self._address, timeout=CONNECT_SECONDS, set_as_default=False)
            except OSError:
                message = "The Dask scheduler cannot be reached (LEASTWISE_DASK_SCHEDULER)."
                raise NotReadyError(message) from None
        # If a cluster's worker dies, the scheduler gives its partitions to another.
        executor: Executor = self._client.get_executor(pure=False)
        return executor

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client = None
