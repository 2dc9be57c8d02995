"""Text for showing: foreign HTML and URLs made safe, teasers, and counts."""

from headwater.markup.sanitizer import sanitize
from headwater.markup.text import TEASER_LENGTH, blanked, counted, plain_text, storable, teaser, web_url

__all__ = ["TEASER_LENGTH", "blanked", "counted", "plain_text", "sanitize", "storable", "teaser", "web_url"]
