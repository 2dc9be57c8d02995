"""What a turn's text was drawn from, so that content policy can be applied to it later.

A prompt cannot be taken apart into its entries again, so a turn is shown whole or not at all.
"""

from collections.abc import Collection, Mapping
from hashlib import blake2b

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwater import clock
from headwater.catalog.reader import Reader
from headwater.runs.record import INTERACTIVE_KINDS, Run
from headwater.timeline.entry import Entry
from headwater.timeline.policy import NO_POLICY, Policy, host_name

NO_SCOPE = "A turn may quote the catalog, so reading it needs catalog:read."
BLOCKED = "This turn quotes an entry that is now blocked."
POLICY_CHANGED = "This turn may quote an entry that has been blocked since."
RESULT_WITHHELD = (
    "The result is hidden, because it may quote an entry that has been blocked since. Try it again."
)

# The key, in the stored `detail` of a question or a preview, of the `fingerprints` that it read under.
READ_UNDER = "readUnder"


class Quoted(Struct, frozen=True, array_like=True):
    """All that content policy asks about an entry."""

    source: str
    host: str
    author: str | None
    sensitive: bool

    @classmethod
    def of(cls, entry: Entry) -> "Quoted | None":
        """None if policy cannot judge it by these fields: a model's text may quote anything."""
        if entry.origin == "minted" or not entry.url:
            return None
        return cls(entry.source, host_name(entry.url), entry.author, bool(entry.extras.get("sensitive")))

    def as_entry(self) -> Entry:
        return Entry(
            id="",
            title="",
            published_at=clock.from_micros(0),
            source=self.source,
            url=f"//{self.host}",
            author=self.author,
            extras={"sensitive": self.sensitive},
        )


class Provenance(Struct, frozen=True):
    # The `fingerprints` of the policies under which the run read its entries.
    policies: dict[str, str] = {}
    # Every entry that the prompt may quote, where that is known.
    quoted: list[Quoted] | None = None


def fingerprints(policies: Mapping[str, Policy]) -> dict[str, str]:
    return {
        source: blake2b(msgspec.json.encode(policy, order="deterministic"), digest_size=8).hexdigest()
        for source, policy in policies.items()
        if policy != NO_POLICY
    }


def is_unchanged(reader: Reader, read_under: Mapping[str, str]) -> bool:
    """Whether each policy that is in force now was in force then."""
    return fingerprints(reader.project.policies).items() <= read_under.items()


def shown_run(reader: Reader, run: Run) -> Run:
    """An answer or a preview quotes entries, so it is withheld under a newer policy."""
    if run.kind not in INTERACTIVE_KINDS or not run.detail:
        return run
    detail = dict(run.detail)
    if is_unchanged(reader, detail.pop(READ_UNDER, {})):
        return replace(run, detail=detail)
    asked = {name: value for name, value in run.input.items() if name != "earlier"}
    return replace(run, detail=None, outcome=RESULT_WITHHELD, input=asked)


def why_withheld(reader: Reader, quoted: Collection[Quoted] | None, *, same_policies: bool) -> str | None:
    if not reader.grant.allows("catalog:read"):
        return NO_SCOPE
    if quoted is None:
        return None if same_policies else POLICY_CHANGED
    return None if all(reader.allows(entry.as_entry()) for entry in quoted) else BLOCKED
