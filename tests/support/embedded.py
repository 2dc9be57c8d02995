"""The real embedded models. `python -m tests.support.embedded` puts them in the hub's cache."""

from huggingface_hub import try_to_load_from_cache

from headwater.inference.embedded.files import CLASSIFIER, EMBEDDER, fetch
from tests.support.needs import missing


def need(*models):
    for pinned in models:
        for file in pinned.files:
            if not try_to_load_from_cache(pinned.repository, file.name, revision=pinned.revision):
                missing(f"needs {pinned.repository}: run `python -m tests.support.embedded`")


if __name__ == "__main__":
    for pinned in (EMBEDDER, CLASSIFIER):
        fetch(pinned, lambda _: None)
