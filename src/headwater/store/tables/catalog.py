from sqlalchemy import Column, Table, Text

from headwater.store.tables.base import Id, metadata

items = Table("items", metadata, Column("id", Id, primary_key=True))
