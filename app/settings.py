"""Every setting. Each is also a `LEASTWISE_*` environment variable."""

import re
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, urlsplit

from loky import cpu_count
from platformdirs import user_data_path
from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.core.limits import Limits

OWN_PATHS = {
    "api",
    "compare",
    "datasets",
    "docs",
    "examples",
    "healthz",
    "runs",
    "signin",
    "static",
}


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="LEASTWISE_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    public_url: str | None = None
    data_dir: Path = user_data_path("leastwise", appauthor=False)
    database_url: SecretStr | None = None
    dask_scheduler: str | None = None
    token: SecretStr | None = None
    predict_token: SecretStr | None = None
    log_level: Literal["info", "warning", "error"] = "info"
    workers: NonNegativeInt = 3
    threads: PositiveInt = Field(default_factory=cpu_count)  # heeds a container's quota
    max_upload_bytes: PositiveInt = 2 * 1024**3
    max_request_bytes: PositiveInt = 32 * 1024**2
    max_columns: PositiveInt = 10_000
    max_read_bytes: PositiveInt = 4 * 1024**3
    max_read_seconds: PositiveFloat = 600
    max_queue: PositiveInt = 1_000
    max_run_seconds: PositiveFloat = 3600

    @property
    def needs_token(self) -> bool:
        """A proxy opens even loopback to others, and a limited token implies a full one."""
        return bool(self.predict_token or self.public_url) or not is_loopback(self.host)

    @property
    def public(self) -> SplitResult:
        """Its parts are empty if there is no public URL."""
        return urlsplit((self.public_url or "").rstrip("/"))

    @field_validator("public_url")
    @classmethod
    def _is_an_address(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"https?://[\w.\[\]:-]+(/[\w.~-]+)*/?", url):
            raise ValueError("give an address such as https://example.org/leastwise")
        first = urlsplit(url or "").path.strip("/").partition("/")[0]
        if first in OWN_PATHS:  # a request could not show whether the proxy stripped it
            raise ValueError(f"Leastwise uses /{first} itself; choose a path such as /leastwise")
        return url

    @field_validator("predict_token")
    @classmethod
    def _differs(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if token is not None and token == info.data.get("token"):
            raise ValueError("it must differ from the main token")
        return token

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not _names_postgresql(url.get_secret_value()):
            raise ValueError(
                "give postgresql://USER:PASSWORD@HOST/DATABASE, or none for SQLite; "
                "write an @ in the password as %40"
            )
        if url:
            _require("psycopg", extra="postgres")
        return url

    @field_validator("dask_scheduler")
    @classmethod
    def _has_dask(cls, address: str | None) -> str | None:
        if address:
            _require("distributed", extra="dask")
        return address


def _names_postgresql(text: str) -> bool:
    """A second @ would put part of the password into the host's name, which errors quote."""
    parts = re.fullmatch(r"postgres[\w+]*://([^@]*@)?([^@/?]*)([/?][^@]*(\?.*)?)?", text)
    if re.search(r"[?&]port=[^&]*[^\d,&]", text):
        return False
    return bool(parts and re.fullmatch(r"(\[.+\]|[^:]*)(:\d+)?", parts[2]))


def _require(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise ValueError(f"this needs the `{extra}` extra: pip install '.[{extra}]'")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
