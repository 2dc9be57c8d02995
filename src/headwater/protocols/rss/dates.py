"""Dates as feeds write them."""

import re
from datetime import UTC, datetime, timedelta, timezone

from headwater.clock import in_utc

_MONTH_NAMES = (
    "jan january janv janvier januar jän jänner ene enero gen gennaio janeiro januari янв января",
    "feb february fév févr février februar febrero febbraio fev fevereiro februari фев февраля",
    "mar march mars mär mrz märz marzo março mrt maart мар марта",
    "apr april avr avril abr abril aprile апр апреля",
    "may mai mayo mag maggio maio mei maj май мая",
    "jun june juin juni junio giu giugno junho июн июня",
    "jul july juil juillet juli julio lug luglio julho июл июля",
    "aug august aoû août ago agosto augustus авг августа",
    "sep sept september septembre septiembre set settembre setembro сен сентября",
    "oct october octobre okt oktober octubre ott ottobre out outubro окт октября",
    "nov november novembre noviembre novembro ноя ноября",
    "dec december déc décembre dez dezember dic diciembre dicembre dezembro дек декабря",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
# Hours east of UTC. An ambiguous name means what it most often does in feeds.
_ZONE_NAMES = {
    -10: "hst", -9: "akst hdt", -8: "pst akdt", -7: "pdt mst", -6: "mdt cst", -5: "cdt est cot pet",
    -4: "edt ast clt", -3.5: "nst", -3: "adt brt art clst", -2.5: "ndt", -2: "brst",
    0: "z ut utc gmt wet", 1: "bst cet mez met west wat", 2: "cest mesz mest eet sast cat",
    3: "eest msk eat idt trt", 3.5: "irst", 4: "msd gst", 5: "pkt", 5.5: "ist", 5.75: "npt", 7: "ict wib",
    8: "hkt sgt awst pht myt", 9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt", 11: "aedt",
    12: "nzst", 13: "nzdt",
}  # fmt: skip
_ZONES = {name: hours for hours, names in _ZONE_NAMES.items() for name in names.split()}
_REGIONS = {
    "et": "America/New_York",
    "ct": "America/Chicago",
    "mt": "America/Denver",
    "pt": "America/Los_Angeles",
}

_USUAL = re.compile(r"(?:\w{3}, )?(\d\d) (\w{3}) (\d{4}) (\d\d:\d\d:\d\d) (?:GMT|([+-]\d{4}))")
_TIME = re.compile(
    r"(?<!\d)(\d{1,2}):(\d\d?)(?::(\d\d?)([.,]\d+)?)?(?:\s*([ap])\.?m\b\.?)?"
    r"(?:\s*(?:gmt|utc?|z)?\s*([+-])(\d\d?):?(\d\d)?(?!\d))?"
)
# After the year: 17.30.00, 17h30 and 5pm.
_LOOSE_TIME = re.compile(r"(\d{4}\D*\s)(\d\d?)(?:[.h](\d\d)(?:\.(\d\d))?(?![\d.])|(?=\s*[ap]\.?m\b))")
_DAY_FIRST = re.compile(r"(?:\w+, )?(?:1[3-9]|[23]\d)[/-]\d\d?[/-]\d\d")
_REGION = re.compile(r"\b[A-Z][a-z]+/[A-Z][A-Za-z_/]+")


def is_day_first(text: str) -> bool:
    """Whether this date, such as 14/03/2024, settles how to read the others of its feed."""
    return _DAY_FIRST.match(text) is not None


def parse_date(text: str, day_first: bool = False) -> datetime | None:
    """In UTC, which is also assumed where no zone is given. None if it is no date."""
    text = text.strip()[:100]
    try:
        if usual := _USUAL.fullmatch(text):
            day, month, year, time, offset = usual.groups("Z")
            text = f"{year}-{_MONTHS[month.lower()]:02}-{day}T{time}{offset}"
        if text.isdecimal() and len(text) in (9, 10, 13):
            return datetime.fromtimestamp(int(text[:10]), UTC)
        if text.isdecimal() and len(text) == 14:
            text = f"{text[:8]}T{text[8:]}"
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = _read_words(text, day_first)
        return in_utc(moment)
    except (ValueError, OverflowError, LookupError, OSError):
        return None


def _read_words(text: str, day_first: bool) -> datetime:
    region = _REGION.search(text)
    text = text.lower().replace("−", "-")
    if not _TIME.search(text):
        text = _LOOSE_TIME.sub(lambda found: f"{found[1]}{found[2]}:{found[3] or 0}:{found[4] or 0}", text)
    time = _TIME.search(text)
    rest = f"{text[: time.start()]} {text[time.end() :]}" if time else text
    words = re.findall(r"[^\W\d]+", rest)
    moment = _read_day(rest, words, day_first)
    if time:
        hour, minute, second, fraction, half, sign, hours, minutes = time.groups("")
        moment += timedelta(
            hours=int(hour) % 12 + 12 * (half == "p") if half else int(hour),
            minutes=int(minute),
            seconds=int(second or 0) + float("0." + fraction[1:]),
        )
        if sign:
            offset = timedelta(hours=int(hours), minutes=int(minutes or 0))
            return moment.replace(tzinfo=timezone(-offset if sign == "-" else offset))
    if late := re.search(r"\s([+-]\d\d:?\d\d)\s*$", rest):
        return moment.replace(tzinfo=datetime.strptime(late[1], "%z").tzinfo)
    if name := region[0] if region else next((_REGIONS[word] for word in words if word in _REGIONS), None):
        from zoneinfo import ZoneInfo

        return moment.replace(tzinfo=ZoneInfo(name))
    if "time" in words:
        # A zone that is spelled out goes by its initials.
        initials = "".join(word[0] for word in words[: words.index("time") + 1])
        words += [initials[-4:], initials[-3:]]
    east = next((_ZONES[word] for word in words if word in _ZONES), 0)
    return moment.replace(tzinfo=timezone(timedelta(hours=east)))


def _read_day(text: str, words: list[str], day_first: bool) -> datetime:
    numbers = re.findall(r"\d+", text)
    # The last month name counts, since a weekday comes first and "mar" is also a Tuesday.
    if month := next((_MONTHS[word] for word in reversed(words) if word in _MONTHS), None):
        day, year = numbers[1::-1] if len(numbers[0]) == 4 else numbers[:2]
        if len(year) == 2:
            year = ("19" if year > "68" else "20") + year
        return datetime(int(year), month, int(day), tzinfo=UTC)
    first, second, third = map(int, numbers[:3])
    if first > 999:
        return datetime(first, second, third, tzinfo=UTC)
    if first > 12 or (day_first and second <= 12) or re.search(r"\d\.\s?\d+\.", text):
        first, second = second, first
    return datetime(third if third > 999 else 2000 + third, first, second, tzinfo=UTC)
