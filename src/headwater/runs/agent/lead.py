"""The loop's steps, taken by code for a model that can answer a question but cannot plan.

Small models make one good call and then describe its result. Here the model only names words to search
for, says yes or no to each hit, and writes a note if the task asks for one. Code makes the calls, through
the same tools and under the same limits as a model would.
"""

import re
from itertools import count, zip_longest
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import Struct

from headwater.errors import Unavailable
from headwater.inference.answers import read_json
from headwater.inference.completion import Completion, Message, ToolCall
from headwater.inference.errors import Filtered, ModelError
from headwater.json_text import to_json
from headwater.runs.agent import prompts
from headwater.runs.sift.words import keywords
from headwater.tools.items import MAX_TITLE
from headwater.tools.results import fitting, short
from headwater.tools.tool import RESULT_TOKENS, Fields, ToolResult

T = TypeVar("T")

MAX_KEYWORDS = 6
MAX_SEARCHES = 12
HITS_PER_SEARCH = 8
MAX_HITS = 20
NEWEST = 20

_PLAN_TOKENS = 120
_NOTE_TOKENS = 600
# A task with these words asks for something written, though a small model may deny that.
_WRITE = re.compile(r"\W*(?:write|summari[sz]e|draft|compose)\b", re.I)
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.I)


class Lost(ModelError):
    """The model cannot follow even these steps."""


class Answerer(Protocol):
    async def answer(self, key: str, messages: list[Message], **options: Any) -> Completion: ...

    async def result(self, key: str, call: ToolCall, max_tokens: int, turns_left: int) -> ToolResult: ...


class _Plan(Struct, forbid_unknown_fields=True):
    keywords: list[str]


class _Note(Struct, forbid_unknown_fields=True):
    title: str
    text: str


class Lead:
    def __init__(self, driver: Answerer, task: str, context: int) -> None:
        self.judged = self.declined = 0
        self._driver, self._task, self._context = driver, task, context
        self._steps = count()

    async def run(self, *, read_newest: bool) -> None:
        plan = await self._fill_in(prompts.for_keywords(self._task), _Plan, _PLAN_TOKENS)
        entries = await self._search([*plan.keywords[:MAX_KEYWORDS], *keywords(self._task).values()])
        if read_newest or not entries:
            entries += await self._listed("feed_read", {"limit": NEWEST})
        distinct = {(entry.get("source"), entry["id"]): entry for entry in entries}
        writes = bool(_WRITE.match(self._task)) or await self._says_yes(prompts.for_kind_of_task(self._task))
        wanted = []
        for entry in distinct.values():
            if not await self._fits(entry):
                continue
            wanted.append(entry)
            if not writes:
                await self._call(
                    "add_item", {name: entry[name] for name in ("id", "source") if name in entry}
                )
        if writes and wanted:
            await self._write(wanted)

    async def _search(self, phrases: list[str]) -> list[Fields]:
        """The best hits of each search first. A phrase that finds nothing is tried word by word."""
        queries = list(dict.fromkeys(short(phrase.lower(), 80) for phrase in phrases if phrase.strip()))
        found = []
        for number, query in enumerate(queries):
            if number == MAX_SEARCHES:
                break
            hits = await self._listed("search_items", {"query": query, "limit": HITS_PER_SEARCH})
            found.append(hits)
            if not hits:
                queries += [word for word in keywords(query).values() if word not in queries]
        return list({hit["id"]: hit for rank in zip_longest(*found) for hit in rank if hit}.values())[
            :MAX_HITS
        ]

    async def _fits(self, entry: Fields) -> bool:
        try:
            fits = await self._says_yes(prompts.for_entry(self._task, _story(entry)))
        except Filtered:
            self.declined += 1
            return False
        self.judged += 1
        return fits

    async def _write(self, entries: list[Fields]) -> None:
        stories = [_story(entry) for entry in entries]
        stories = stories[: max(fitting(stories, self._context // 2), 1)]
        note = await self._fill_in(prompts.for_note(self._task, stories), _Note, _NOTE_TOKENS)
        await self._call("mint_item", {"title": short(note.title, MAX_TITLE - 1), "body": note.text})

    async def _says_yes(self, messages: list[Message]) -> bool:
        reply = await self._driver.answer(self._key(), messages, max_tokens=3)
        if not (said := _YES_OR_NO.match(reply.content)):
            raise Lost(f"The model answered a yes-or-no question with {short(reply.content, 80)!r}.")
        return said[1].lower() == "yes"

    async def _fill_in(self, messages: list[Message], form: type[T], max_tokens: int) -> T:
        schema = msgspec.json.schema(form)["$defs"][form.__name__]
        reply = await self._driver.answer(self._key(), messages, max_tokens=max_tokens, schema=schema)
        try:
            return msgspec.convert(read_json(reply.content), form)
        except msgspec.ValidationError:
            raise Lost(f"The model was asked for JSON and wrote {short(reply.content, 80)!r}.") from None

    async def _listed(self, name: str, arguments: Fields) -> list[Fields]:
        result = await self._call(name, arguments)
        rows = result.get("items") or result.get("entries") or ()
        return [row for row in rows if row.get("origin") != "minted"]

    async def _call(self, name: str, arguments: Fields) -> Fields:
        key = self._key()
        call = ToolCall(key, name, arguments, to_json(arguments))
        result = await self._driver.result(key, call, 2 * RESULT_TOKENS, 0)
        fields: Fields = msgspec.json.decode(result.text)
        if result.is_error:
            raise Unavailable(f"{name} failed: {fields['error']}")
        return fields

    def _key(self) -> str:
        """A resumed run takes the same steps in the same order, so it finds each under its number."""
        return f"led {next(self._steps)}"


def _story(entry: Fields) -> str:
    return ". ".join(entry[name] for name in ("title", "teaser") if name in entry)
