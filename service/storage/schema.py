"""The tables, as the newest migration leaves them. Times are seconds since 1970, by the database's clock."""

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(referred_table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

counters = sa.Table(
    "counters",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.BigInteger, nullable=False),
)

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("chunks", sa.Integer, nullable=False),
    # Null while a job or a version owns it.
    sa.Column("expires_at", sa.Double, index=True),
    # Null if a process of an earlier release wrote it after the migration.
    sa.Column("size", sa.BigInteger),
)

chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("blob", sa.Text, sa.ForeignKey("blobs.id"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("data", sa.LargeBinary, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger, nullable=False, unique=True),
    sa.Column("status", sa.Text, nullable=False, index=True),
    sa.Column("model", sa.Text, nullable=False, index=True),
    sa.Column("promote", sa.Boolean, nullable=False),
    sa.Column("options", sa.Text, nullable=False),
    sa.Column("table_blob", sa.Text),
    sa.Column("test_blob", sa.Text),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("fingerprint", sa.Text),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("priority", sa.Integer, nullable=False),
    sa.Column("turn", sa.Integer, nullable=False, default=0),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("crashes", sa.Integer, nullable=False, default=0),
    sa.Column("lost_workers", sa.Integer, nullable=False, default=0),
    sa.Column("stage", sa.Text, nullable=False),
    sa.Column("fraction", sa.Double, nullable=False, default=0),
    sa.Column("version", sa.Integer),
    sa.Column("metrics", sa.JSON),
    sa.Column("warnings", sa.JSON, nullable=False),
    # JSON, because it may quote a cell with a NUL, which PostgreSQL's text cannot hold.
    sa.Column("error", sa.JSON),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
)

# A row outlives its versions, so that no number is used twice.
models = sa.Table(
    "models",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("last_version", sa.Integer, nullable=False),
    # The jobs up to this number were submitted before `live` was last decided, so they leave it alone.
    sa.Column("settled_through", sa.BigInteger, nullable=False, server_default="0"),
    # It completes the sentence "This version did not go live, since …".
    sa.Column("settled_by", sa.Text),
)

versions = sa.Table(
    "versions",
    metadata,
    sa.Column("name", sa.Text, sa.ForeignKey("models.name"), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("job", sa.Text, unique=True),
    sa.Column("model_blob", sa.Text, nullable=False),
    sa.Column("table_blob", sa.Text),
    sa.Column("verdicts_blob", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("alias", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, nullable=False),
    sa.ForeignKeyConstraint(["name", "version"], ["versions.name", "versions.version"]),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("alive_until", sa.Double, nullable=False),
)
