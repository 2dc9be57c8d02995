from sqlalchemy import Column, Table, Text

from headwater.store.tables.base import Id, metadata

streams = Table("streams", metadata, Column("id", Id, primary_key=True))
