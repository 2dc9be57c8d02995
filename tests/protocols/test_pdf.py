import io
import tracemalloc

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from headwater.errors import Invalid
from headwater.protocols.pdf import read_pdf

TEXT = b"BT /F1 12 Tf (High water) Tj ET"


def names(**fields):
    return DictionaryObject({NameObject(f"/{name}"): value for name, value in fields.items()})


def pdf(*pages):
    writer, file = PdfWriter(), io.BytesIO()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for content in pages:
        page, stream = writer.add_blank_page(100, 100), DecodedStreamObject()
        stream.set_data(content)
        page.replace_contents(stream.flate_encode())
        page[NameObject("/Resources")] = names(Font=names(F1=font))
    writer.write(file)
    return file.getvalue()


def test_a_small_file_that_unpacks_to_much_is_refused_by_name_in_little_memory():
    data = pdf(TEXT + b" q Q" * 3_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(Invalid, match="unpacks to more than 4 MB"):
            read_pdf(data, 1000)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(data) < 50_000 and peak < 20_000_000


def test_one_such_page_is_left_out_and_the_rest_is_read():
    body = read_pdf(pdf(TEXT, TEXT + b" q Q" * 1_100_000, TEXT), 1000)["body"]
    assert body.count("High water") == 2 and "Page 2 was left out" in body
