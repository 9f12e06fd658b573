"""Finding the clips of an archive, and running them here, in worker processes or on a cluster."""

import multiprocessing
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from importlib import import_module
from pathlib import Path

from svbrd.errors import InputError, SvbrdError, needs_extra
from svbrd.extraction.job import Job, Outcome
from svbrd.progress import Progress, silent

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".ts", ".mpg", ".mpeg"),
    *(".wmv", ".asf", ".flv", ".3gp", ".dav", ".mxf", ".ogv", ".h264", ".264", ".h265", ".hevc"),
}
_CONNECT_SECONDS = 10
_MAX_THREADS = 8  # one thread decodes for them all, and cannot feed more


def find_videos(paths: Sequence[Path]) -> list[Path]:
    """The files named, and the videos anywhere in the folders named; absolute, each once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        files = [path]
        if path.is_dir():
            files = sorted(
                file
                for file in path.rglob("*")
                if file.suffix.lower() in VIDEO_SUFFIXES
                and not file.is_dir()
                and not file.stem.endswith(".annotated")  # written by `svbrd render`
                and not any(part.startswith(".") for part in file.relative_to(path).parts)
            )
        if not files:
            raise InputError(f"There is no video in {path}.")
        for file in files:
            found.setdefault(file.resolve(), file.parent.resolve() / file.name)
    return list(found.values())


def run_job(job: Job, sharing: int = 1, progress: Progress = silent) -> Outcome:
    """Do what is left to do for one clip, on a machine that runs `sharing` clips at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    threads = min(max((cores or 1) // sharing, 1), _MAX_THREADS)
    try:
        from svbrd.extraction.clip import extract_clip  # slow, and a rerun may skip every clip

        return job.finished() or extract_clip(job, threads, progress)
    except SvbrdError as error:
        return job.failure(str(error))
    except Exception as error:  # whatever goes wrong with one clip, an archive goes on
        return job.failure(f"{type(error).__name__}: {error}")


def in_processes(jobs: Sequence[Job], workers: int) -> Iterator[Outcome]:
    """Each worker is a pool of its own, so that a crash costs only the clip in its hands."""
    context = multiprocessing.get_context("spawn")
    waiting, workers = list(reversed(jobs)), min(workers, len(jobs))
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[Outcome], tuple[Job, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                pool = idle.pop() if idle else ProcessPoolExecutor(1, context, _end_with_parent)
                job = waiting.pop()
                running[pool.submit(run_job, job, workers)] = job, pool
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, pool = running.pop(future)
                if isinstance(future.exception(), BrokenProcessPool):
                    yield job.failure("its worker process died.")
                else:
                    idle.append(pool)
                    yield future.result()
    finally:
        for pool in (*idle, *(pool for _, pool in running.values())):
            pool.shutdown(wait=not running, cancel_futures=True)


def on_cluster(jobs: Sequence[Job], address: str) -> Iterator[Outcome]:
    """Dask gives the clip of a lost worker to another. Workers must see the same files."""
    with needs_extra("cluster"):
        dask = import_module("distributed")  # so imported because it is mostly untyped

    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        futures = {client.submit(_on_worker, job, pure=False): job for job in jobs}
        for future in dask.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # it killed worker after worker, or the cluster is gone
                outcome = job.failure(f"the cluster could not run it: {error!r}")
            future.release()
            yield outcome


def _on_worker(job: Job) -> Outcome:
    from distributed import get_worker

    if not job.source.exists():
        return job.failure("the worker cannot see this file. Workers need the same paths.")
    return run_job(job, get_worker().state.nthreads)


def _end_with_parent() -> None:
    """A worker whose command was killed would otherwise wait for work for ever."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
