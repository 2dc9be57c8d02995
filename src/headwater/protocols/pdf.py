"""The text of a PDF. A small file can unpack to a great deal, so the limits are on what it unpacks to."""

import io
import logging
import time
from typing import Any

import pypdf
from pypdf.errors import LimitReachedError

from headwater.errors import Invalid
from headwater.protocols.rss.text import paragraphs

MAX_PAGES = 500
MAX_PART_BYTES = 4_000_000
_MAX_CPU_SECONDS = 30
# Pictures are never unpacked, so these limits meet only a page's drawing, its fonts and the file's index.
_LIMITS: dict[str, Any] = {
    "zlib_maximum_output_length": MAX_PART_BYTES,
    "lzw_maximum_output_length": MAX_PART_BYTES,
    "run_length_maximum_output_length": MAX_PART_BYTES,
    "brotli_maximum_output_length": MAX_PART_BYTES,
    "array_based_stream_maximum_output_length": MAX_PART_BYTES,
    "stream_parsing_work_maximum_count": 300_000,
}
_TOO_COMPLEX = (
    f"a part of it unpacks to more than {MAX_PART_BYTES // 10**6} MB or is too intricate, the limit"
)


def read_pdf(data: bytes, max_text: int) -> dict[str, Any]:
    logging.getLogger("pypdf").setLevel(logging.ERROR)
    try:
        with pypdf.apply_configuration(**_LIMITS):
            reader = pypdf.PdfReader(io.BytesIO(data))
            if reader.is_encrypted and not reader.decrypt(""):
                raise Invalid("it needs a password")
            about = reader.metadata
            return {
                "body": _body(reader, max_text),
                "title": about and about.title,
                "author": about and about.author,
            }
    except LimitReachedError:
        raise Invalid(_TOO_COMPLEX) from None


def _body(reader: pypdf.PdfReader, max_text: int) -> str:
    body, left_out, pages = "", 0, reader.pages[:MAX_PAGES]
    deadline = time.thread_time() + _MAX_CPU_SECONDS
    for number, page in enumerate(pages, 1):
        if time.thread_time() > deadline:
            return body + paragraphs(
                f"[The pages from {number} on were left out: they take too long to read.]"
            )
        try:
            body += paragraphs(page.extract_text())
        except LimitReachedError:
            # One intricate figure must not cost the whole document.
            body += paragraphs(f"[Page {number} was left out: it is too intricate to read.]")
            left_out += 1
        # The reader would otherwise keep every page that it has unpacked.
        reader.resolved_objects.clear()
        if len(body) > max_text:
            break
    if left_out and left_out == len(pages):
        raise Invalid(_TOO_COMPLEX)
    return body
