"""Turning a sentence and entries into what the ranking works on: vectors and keywords."""

import asyncio
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from headwater.catalog.enrich.vectors import Matrix, Vectors, pack_vector, unit
from headwater.errors import Unavailable
from headwater.runs.sift.entry_text import EntryText
from headwater.runs.sift.pool import Topic
from headwater.runs.sift.samples import EXAMPLES, QUIZ
from headwater.runs.sift.sentence import Sentence
from headwater.runs.sift.words import is_foreign, keywords
from headwater.timeline.entry import Entry

# Without an embedding model, a text's vector is made of its words.
WORDS = "words"
_WORD_DIMENSIONS = 384
_WORDS_RELATED = 0.2
_LEAST_CONTRAST = 0.02


class NoEmbeddings(Unavailable):
    """The embedding model cannot work now, so the caller can go on with words."""


class Describer:
    def __init__(self, sentence: Sentence, vectors: Vectors, embedder: str) -> None:
        self.embedder = embedder
        self._sentence, self._vectors = sentence, vectors
        self._words = keywords(sentence.subject)
        self._foreign = is_foreign(sentence.text)

    async def topic(self) -> Topic | None:
        if not (subject := self._sentence.subject):
            return None
        if self.embedder == WORDS:
            return Topic(_of_words(subject), 0, _WORDS_RELATED)
        stories, topics = zip(
            *((story, topic) for story, topic, meets in (*EXAMPLES, *QUIZ) if meets), strict=True
        )
        vectors = await self._of_texts([subject, *stories, *topics])
        cosines = vectors[1 : len(stories) + 1] @ vectors[len(stories) + 1 :].T
        unrelated = float(cosines[~np.eye(len(stories), dtype=bool)].mean())
        return Topic(
            vectors[0], unrelated, max(float(cosines.diagonal().mean()), unrelated + _LEAST_CONTRAST)
        )

    async def describe(self, entries: Sequence[Entry]) -> list[dict[str, Any]]:
        """For each entry, the columns of its verdict that rank it."""
        stories = await asyncio.to_thread(lambda: list(map(EntryText, entries)))
        vectors: dict[int, Matrix] = {}
        if self.embedder != WORDS:
            try:
                of_items = await self._vectors.of_items([int(entry.id) for entry in entries if entry.origin])
            except Unavailable as error:
                raise NoEmbeddings(error.message) from error.__cause__
            vectors = {
                n: of_items[int(one.id)]
                for n, one in enumerate(entries)
                if one.origin and int(one.id) in of_items
            }
            if rest := [n for n in range(len(entries)) if n not in vectors]:
                vectors |= zip(rest, await self._of_texts([stories[n].lead for n in rest]), strict=True)

        def columns(n: int, story: EntryText) -> dict[str, Any]:
            return {
                "embedder": self.embedder,
                "vector": pack_vector(vectors[n] if vectors else _of_words(story.lead)),
                "hits": story.hits(self._words),
                "is_foreign": self._foreign or is_foreign(story.lead),
            }

        return await asyncio.to_thread(lambda: [columns(n, story) for n, story in enumerate(stories)])

    async def _of_texts(self, texts: Sequence[str]) -> Matrix:
        try:
            return await self._vectors.of_texts(texts)
        except Unavailable as error:
            raise NoEmbeddings(error.message) from None


def _of_words(text: str) -> Matrix:
    """Each word's hash sets every dimension, so that no two words can be taken for one."""
    hashes = b"".join(
        blake2b(stem.encode(), digest_size=_WORD_DIMENSIONS // 8).digest() for stem in keywords(text)
    )
    bits = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(-1, _WORD_DIMENSIONS)
    return unit((2 * bits.astype(np.float32) - 1).sum(axis=0))
