"""The steps of the migration to format 0002, one module for each part of the product.

They spell out their tables and import none of today's, so that a later change cannot alter them.
"""

import sqlalchemy as sa

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
