"""What all tables share. Times are `BigInteger` microseconds, as in `headwater.clock`."""

from sqlalchemy import BigInteger, Column, Integer, MetaData, Table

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

# As a table's `info`: any write to it empties `Database.memo`, in every process.
MEMOISED = {"memoised": True}

revision = Table("revision", metadata, Column("number", BigInteger, nullable=False))
