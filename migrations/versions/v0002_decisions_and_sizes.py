"""Record which jobs may no longer go live, and the size of each blob."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("models", sa.Column("settled_through", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("models", sa.Column("settled_by", sa.Text(), nullable=True))
    # Unfinished jobs still give way to a live version that was submitted, or imported, after them.
    op.execute(
        """
        UPDATE models SET settled_by = 'a later submission already had', settled_through = (
            SELECT COALESCE(MAX(jobs.number), 0)
            FROM aliases
            JOIN versions ON versions.name = aliases.name AND versions.version = aliases.version
            JOIN jobs ON jobs.model = versions.name
            WHERE aliases.name = models.name AND aliases.alias = 'live'
            AND (jobs.id = versions.job OR (versions.job IS NULL AND jobs.created_at < versions.created_at))
        )
        """
    )
    op.add_column("blobs", sa.Column("size", sa.BigInteger(), nullable=True))
    op.execute(
        "UPDATE blobs SET size = (SELECT COALESCE(SUM(LENGTH(data)), 0) FROM chunks WHERE blob = blobs.id)"
    )
