"""What all tables share. Times are `BigInteger` microseconds, as in `headwater.clock`."""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table, Text

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# SQLite counts up only a column that is spelled INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")

# As a table's `info`: any write to the table raises the revision of that name, so every process knows
# when the credentials or the configuration that it holds are out of date.
CREDENTIALS = {"revision": "credentials"}
DOCUMENTS = {"revision": "documents"}
FEEDS = {"revision": "feeds"}

revisions = Table(
    "revisions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
)
