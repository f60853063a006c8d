"""The `leastwise` command."""

import secrets
from pathlib import Path
from typing import Annotated, Any

import typer
import uvicorn
from pydantic import SecretStr, ValidationError

from app.main import create_app
from app.settings import Settings

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@cli.callback()
def describe() -> None:
    """Leastwise: a self-hosted regression workbench."""


@cli.command()
def serve(
    host: Annotated[str | None, typer.Option(help="Address to listen on (127.0.0.1).")] = None,
    port: Annotated[int | None, typer.Option(help="Port to listen on (8000).")] = None,
    data_dir: Annotated[Path | None, typer.Option(help="Where datasets and runs live.")] = None,
) -> None:
    """Serve the pages and the API. Each option is also a LEASTWISE_* environment variable."""
    settings = _settings(host=host, port=port, data_dir=data_dir)
    if settings.token is None and settings.needs_token:
        token = secrets.token_urlsafe(24)
        settings.token = SecretStr(token)
        typer.echo(f"Token: {token} (set LEASTWISE_TOKEN to keep one across restarts)")
    try:
        app = create_app(settings)
    except OSError as fault:
        typer.echo(f"Cannot use the data directory {settings.data_dir}: {fault}", err=True)
        raise typer.Exit(1) from None
    typer.echo(f"Leastwise keeps its data in {settings.data_dir}")
    uvicorn.run(
        app, host=settings.host, port=settings.port, access_log=False, timeout_graceful_shutdown=5
    )


def _settings(**options: Any) -> Settings:
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as fault:
        for error in fault.errors():
            typer.echo(f"Setting {error['loc'][0]}: {error['msg']}", err=True)
        raise typer.Exit(2) from None
