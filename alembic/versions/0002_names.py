"""Names for runs, the words that find them, and named models."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("runs", sa.Column("name", sa.Text))
    op.add_column("runs", sa.Column("keywords", sa.Text, nullable=False, server_default=""))
    op.create_table(
        "named_models",
        sa.Column("name", sa.String(100), primary_key=True),
        sa.Column("run_id", sa.String(32), sa.ForeignKey("runs.id"), nullable=False, index=True),
        sa.Column("candidate", sa.Integer, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
    )
    connection = op.get_bind()
    fill = sa.text("UPDATE runs SET keywords = :keywords WHERE id = :id")
    for run_id, dataset, spec in connection.execute(
        sa.text("SELECT id, dataset_name, spec FROM runs")
    ).all():
        formula = json.loads(spec)["formula"]
        listed = [formula] if isinstance(formula, str) else formula
        formulas = [own if isinstance(own, str) else own["formula"] for own in listed]
        keywords = "\n".join([dataset, *formulas]).casefold()
        connection.execute(fill, {"keywords": keywords, "id": run_id})
