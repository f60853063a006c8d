"""Mark the runs that may pass long ones in the queue."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "runs", sa.Column("is_quick", sa.Boolean, nullable=False, server_default=sa.false())
    )
