from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.protocols.rss.dates import parse_date

SAME_MOMENT = """\
Tue, 05 Mar 2024 17:30:00 GMT
Tue, 05 Mar 2024 19:30:00 +0200
Tue, 05 Mar 2024 19:30:00 +02:00
Tue, 05 Mar 2024 19:30:00 GMT+2
Tue, 05 Mar 2024 23:00:00 +530
Tue, 5 Mar 24 09:30 PST
Tue, 05 Mar 2024 18:30:00 CET
Wed, 06 Mar 2024 04:30:00 AEDT
Tue, 05 Mar 2024 12:30:00 ET
Tue, 05 Mar 2024 18:30:00 Europe/Berlin
Fri, 05 Mar 2024 17:30:00 UT
Tues, 05 March 2024 17:30:00 Z
Tuesday, 05-Mar-24 17:30:00 GMT
Tue,05 Mar 2024 17:30:00 -0000 (UTC)
Tue Mar 05 2024 12:30:00 GMT-0500 (Eastern Standard Time)
Tue, 05 Mar 2024 09:30:00 Pacific Standard Time
Tue Mar  5 17:30:00 2024
Tue Mar 05 12:30:00 -0500 2024
Tue Mar 5 12:30:00 EST 2024
March 5th, 2024 at 5:30 p.m.
Tuesday, March 5, 2024 - 17:30
mar., 05 mars 2024 18:30:00 +0100
Di, 05 Mär 2024 18:30:00 MEZ
martes, 5 de marzo de 2024 17:30
Вт, 05 мар 2024 20:30:00 +0300
2024-03-05T17:30:00Z
2024-03-05t17:30:00z
2024-03-05T19:30+02:00
2024-03-05T19:30:00.000+0200
2024-03-05T19:30:00+02:00Z
2024-03-05 19:30:00 +0200
2024-03-05 12:30:00 EST
2024-3-5T17:30:00Z
20240305T173000Z
20240305173000
2024/3/5 17:30:00
2024年3月5日 17:30
05.03.2024 17:30
5.3.2024 klo 17.30
Tue, 05 Mar 2024 18.30.00 +0100
5 mars 2024 à 17h30
March 5, 2024 at 11pm +0530
3/5/2024 5:30:00 PM
1709659800
1709659800000"""


@pytest.mark.parametrize("text", SAME_MOMENT.splitlines())
def test_spellings_of_one_moment(text):
    assert parse_date(f"\n {text} ") == datetime(2024, 3, 5, 17, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["5 Mar 2024", "2024-03-05", "04 Mar 2024 24:00:00 GMT", "Mar 5, 2024 12:00 AM"]
)
def test_midnight(text):
    assert parse_date(text) == datetime(2024, 3, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "text", ["", "soon", "2 days ago", "31 Feb 2024", "0000-00-00 00:00:00", "Mar 5 10:00"]
)
def test_no_date(text):
    assert parse_date(text) is None


@given(st.text("0123456789 :/.+-TZMarGMT٣²", max_size=32))
def test_never_raises(text):
    assert (moment := parse_date(text)) is None or moment.utcoffset().total_seconds() == 0
