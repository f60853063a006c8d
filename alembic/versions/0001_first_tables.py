"""Datasets, runs, candidates and models."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "datasets",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("n_rows", sa.BigInteger, nullable=False),
        sa.Column("columns", sa.Text, nullable=False),
        sa.Column("notes", sa.Text, nullable=False),
        sa.Column("options", sa.Text, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("dataset_id", sa.String(32), nullable=False, index=True),
        sa.Column("dataset_name", sa.Text, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("status", sa.String(16), nullable=False, index=True),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("worker", sa.String(32)),
        sa.Column("lease_until", sa.Double),
        sa.Column("error", sa.Text),
        sa.Column("summary", sa.Text),
        sa.Column("shown_rows", sa.Text),
    )
    op.create_table(
        "candidates",
        *_key_within_run(),
        sa.Column("model", sa.Integer),
        sa.Column("path_position", sa.Integer),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table("models", *_key_within_run(), sa.Column("body", sa.Text, nullable=False))


def _key_within_run() -> list[sa.Column]:
    run = sa.ForeignKey("runs.id", ondelete="CASCADE")
    return [
        sa.Column("run_id", sa.String(32), run, primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
    ]
