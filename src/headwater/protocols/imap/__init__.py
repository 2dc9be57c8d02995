from headwater.protocols.imap.protocol import Imap

__all__ = ["Imap"]
