from typing import Annotated, Literal

from msgspec import Meta

from headwater.protocols.base import NoOptions

# A line break would end the command that the text is sent in.
_Line = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+\Z", max_length=255)]


class ImapOptions(NoOptions, frozen=True):
    host: _Line
    username: _Line
    # The whole project can read this folder, so a person's inbox is never the default.
    folder: _Line = "Newsletters"
    security: Literal["tls", "starttls", "none"] = "tls"
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    # The catalog's reader applies this, so that a change also holds for the mail that is stored.
    remote_pictures: bool = False

    @property
    def server(self) -> tuple[str, int]:
        return self.host.strip().lower(), self.port or (993 if self.security == "tls" else 143)
