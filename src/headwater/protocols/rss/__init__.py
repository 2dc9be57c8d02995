"""RSS, Atom, RDF and JSON Feed."""

from headwater.protocols.rss.protocol import Rss

__all__ = ["Rss"]
