"""For tests that call everything: a home in which no source can lead outside this machine."""

from headwater.config.cascade import winners


def close_built_ins(settings):
    """Switches off each built-in source but the catalog, `rss` included, so no address is ever fetched."""
    for document, _ in winners([], True):
        if document.id != "catalog":
            (settings.home / "sources" / f"{document.id}.yaml").write_text(
                f"{document.text}\nenabled: false\n"
            )
