"""Running origins here, in joblib's processes or on a Dask cluster."""

from collections.abc import Generator, Sequence
from typing import Any

from cultivars.exceptions import CultivarsError, SpecificationError
from cultivars.forecast.origins import Job, Scored

type Finishing = Generator[Scored]


def check_workers(n_jobs: Any, client: Any) -> None:
    """Refuse settings that name no workers, or two kinds."""
    if n_jobs is not None and client is not None:
        raise SpecificationError("Pass n_jobs or client, not both: a cluster has its own workers.")
    if n_jobs is not None and (
        type(n_jobs) is bool or not hasattr(n_jobs, "__index__") or not n_jobs
    ):
        raise SpecificationError(
            f"n_jobs must be a number of processes, or -1 for one a core, not {n_jobs!r}."
        )
    if client is not None and not hasattr(client, "scheduler_info"):
        raise SpecificationError(
            f"client must be a dask.distributed.Client, not a {type(client).__name__}."
        )


def finishing(job: Job, rows: Sequence[int], n_jobs: int | None, client: Any) -> Finishing:
    """The origins at `rows`, as each one finishes."""
    if client is not None:
        yield from _on_cluster(job, rows, client)
    elif rows:
        from joblib import Parallel, delayed

        # One origin a batch, so that a failure costs no other; and no read-only memory maps.
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        yield from parallel(delayed(job)(row) for row in rows)


def _on_cluster(job: Job, rows: Sequence[int], client: Any) -> Finishing:
    """Each task carries its data, so Dask can run it again wherever a worker is lost."""
    from distributed import as_completed

    pending = dict(zip(client.map(job, rows, key="origin", pure=False), rows, strict=True))
    try:
        for future in as_completed(pending, loop=client.loop):
            try:
                yield future.result()
            except CultivarsError:
                raise
            except Exception as error:  # the cluster's own, such as KilledWorker
                raise job.failure(pending[future], error) from error
            del pending[future]
    finally:
        client.cancel(list(pending))
