from sqlalchemy import Column, Table, Text

from headwater.store.tables.base import Id, metadata

runs = Table("runs", metadata, Column("id", Text, primary_key=True))
