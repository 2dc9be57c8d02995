"""Mastodon, and servers that speak its API: GoToSocial, Pleroma, Akkoma and Friendica."""

from headwater.protocols.mastodon.protocol import Mastodon

__all__ = ["Mastodon"]
