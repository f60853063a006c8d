"""The `leastwise` command."""

import asyncio
import gc
import secrets
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
import uvicorn
from pydantic import SecretStr, ValidationError

from app.core.notes import counted
from app.errors import DiskFullError, InputError, LeastwiseError, is_disk_full
from app.logs import start_logging
from app.main import create_app
from app.services import backups
from app.services.pool import WorkerPool
from app.services.workspace import Workspace
from app.settings import Settings
from app.store.database import complaint_in
from app.tables.options import ReadOptions

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
DataDir = Annotated[Path | None, typer.Option(help="Where datasets and runs live.")]
Existing = Annotated[Path, typer.Argument(exists=True)]


@cli.callback()
def describe() -> None:
    """Leastwise: a self-hosted regression workbench.

    Each setting is also a LEASTWISE_* environment variable.
    """


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on (127.0.0.1).")] = None,
    port: Annotated[int | None, typer.Option(help="Port to listen on (8000).")] = None,
    data_dir: DataDir = None,
) -> None:
    """Serve the pages and the API."""
    with _explained():
        settings = _settings(host=host, port=port, data_dir=data_dir)
        if settings.token is None and settings.needs_token:
            token = secrets.token_urlsafe(24)
            settings.token = SecretStr(token)
            typer.echo(f"Token: {token} (set LEASTWISE_TOKEN to keep one across restarts)")
        app = create_app(settings)
    gc.freeze()  # or each full collection would hold up requests for 50 ms
    typer.echo(f"Leastwise keeps its data in {settings.data_dir}")
    options: dict[str, Any] = {"log_config": None, "access_log": False}
    server = uvicorn.Server(
        uvicorn.Config(app, settings.host, settings.port, timeout_graceful_shutdown=8, **options)
    )
    app.state.pool.is_closing = lambda: server.should_exit
    for number in signal.SIGTERM, signal.SIGINT:  # uvicorn raises it again once it has shut down
        signal.signal(number, server.handle_exit)
    server.run()


@cli.command()
def worker(data_dir: DataDir = None) -> None:
    """Carry out runs for a server that has the same database and data directory."""

    async def work(pool: WorkerPool) -> None:
        stopped = asyncio.Event()
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        async with pool.running():
            await stopped.wait()

    with _explained():
        workspace = _prepared(data_dir)
        if not workspace.settings.workers:
            raise InputError("With LEASTWISE_WORKERS=0 this would take no runs; set it above 0.")
        workspace.check_has_files()  # or it would fail every run that it takes
    asyncio.run(work(WorkerPool(workspace)))


@cli.command("import")
def import_(
    path: Existing,
    name: Annotated[str | None, typer.Option(help="By default, the file's name.")] = None,
    read: Annotated[
        list[str] | None, typer.Option(help="A reading option, such as decimal=,")
    ] = None,
    data_dir: DataDir = None,
) -> None:
    """Store a file of any size, or a folder of Parquet files, as a dataset. Prints its id."""
    from app.services.importing import import_table

    with _explained():
        options = ReadOptions.from_pairs(own.partition("=")[::2] for own in read or [])
        dataset = import_table(_prepared(data_dir), path.resolve(), name, options)
    for note in dataset.notes:
        typer.echo(note.message, err=True)
    typer.echo(dataset.id)


@cli.command()
def backup(file: Path, data_dir: DataDir = None) -> None:
    """Write all datasets, runs and named models to one file. The server may be running."""
    with _explained():
        copied = backups.back_up(Workspace(_settings(data_dir=data_dir)), file)
    typer.echo(f"Backed up {_counts(copied)}.")


@cli.command()
def restore(file: Existing, data_dir: DataDir = None) -> None:
    """Add whatever a backup has that is missing here. The server may be running."""
    with _explained():
        copied = backups.restore(_prepared(data_dir), file)
    typer.echo(f"Restored {_counts(copied)}.")


def _counts(copied: backups.Copied) -> str:
    return ", ".join(map(counted, copied, ("dataset", "run", "named model")))


def _settings(**options: Any) -> Settings:
    settings = Settings(**{name: value for name, value in options.items() if value is not None})
    start_logging(settings.log_level)
    return settings


def _prepared(data_dir: Path | None) -> Workspace:
    workspace = Workspace(_settings(data_dir=data_dir))
    workspace.prepare()
    return workspace


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ValidationError as fault:
        for error in fault.errors():
            typer.echo(f"{error['loc'][0]}: {error['msg'].removeprefix('Value error, ')}", err=True)
        raise typer.Exit(2) from None
    except Exception as fault:
        if isinstance(fault, DiskFullError) or is_disk_full(fault):
            typer.echo(DiskFullError(), err=True)
        elif complaint := complaint_in(fault):
            typer.echo(f"The database cannot be used: {complaint}", err=True)
        elif isinstance(fault, LeastwiseError | OSError):
            typer.echo(fault, err=True)
        else:
            raise
        raise typer.Exit(1) from None
