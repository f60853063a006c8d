"""Every setting. Each is also a `LEASTWISE_*` environment variable."""

import os
from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat, PositiveInt, SecretStr, ValidationInfo, field_validator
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
    predict_token: SecretStr | None = None
    workers: PositiveInt = 3
    threads: PositiveInt = Field(default_factory=usable_cores)
    max_upload_bytes: PositiveInt = 2 * 1024**3
    max_request_bytes: PositiveInt = 32 * 1024**2
    max_columns: PositiveInt = 10_000
    max_read_bytes: PositiveInt = 4 * 1024**3
    max_read_seconds: PositiveFloat = 600

    @property
    def needs_token(self) -> bool:
        """A predict-only token would mean nothing on a server that is open to all."""
        return self.predict_token is not None or not is_loopback(self.host)

    @field_validator("predict_token")
    @classmethod
    def _differs(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if token is not None and token == info.data.get("token"):
            raise ValueError("it must differ from the main token")
        return token


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
