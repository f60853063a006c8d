"""Every setting. Each is also a `LEASTWISE_*` environment variable."""

import os
from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.core.limits import Limits


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="LEASTWISE_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    data_dir: Path = user_data_path("leastwise", appauthor=False)
    token: SecretStr | None = None
    workers: PositiveInt = 3
    threads: PositiveInt = Field(default_factory=usable_cores)
    max_upload_bytes: PositiveInt = 2 * 1024**3
    max_request_bytes: PositiveInt = 32 * 1024**2
    max_columns: PositiveInt = 10_000
    max_read_bytes: PositiveInt = 4 * 1024**3
    max_read_seconds: PositiveFloat = 600


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
