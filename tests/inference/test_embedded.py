import hashlib
import os

import numpy as np
import psutil
import pytest
from aiohttp import web

from headwater.inference.embedded.files import CLASSIFIER, EMBEDDER, File, Pinned
from headwater.inference.embedded.models import Classifier
from headwater.inference.embedded.process import RETRY_SECONDS, ModelMissing, ModelProcess
from tests.support.embedded import need
from tests.support.runs import until


def model_processes():
    """`process_iter` passes over a process that ends while it is looked at."""
    everything = psutil.process_iter(["ppid", "cmdline"])
    children = (one for one in everything if one.info["ppid"] == os.getpid())
    return [child for child in children if "embedded.child" in str(child.info["cmdline"])]


async def test_the_embedder_works_at_low_priority_rests_when_idle_and_starts_again():
    need(EMBEDDER)
    embedder = ModelProcess("It", "minilm", EMBEDDER, idle_seconds=0)
    ship, ferry, cake = np.array(await embedder.answers(["A ship sank", "The ferry capsized", "Bake a cake"]))
    assert ship @ ferry > 2 * (ship @ cake)
    await until(lambda: not model_processes())
    # A model that is needed again so soon stays for longer.
    assert await embedder.answers(["A ship sank"]) == [list(ship)]
    (child,) = model_processes()
    assert child.nice() == min(19, os.nice(0) + 15)
    embedder.close()
    assert not model_processes()


async def test_the_classifier_tells_topics_apart_and_reads_any_text():
    need(CLASSIFIER)
    classifier, story = Classifier(), "Ferry crossings are cancelled as the storm nears."
    try:
        assert await classifier.log_odds(story, "This text is about weather.") > 1
        assert await classifier.log_odds(story, "This text is about cooking.") < -8
        for text in ("", "\ud800 [SEP] \0", story * 500):
            assert np.isfinite(await classifier.log_odds(text, text))
    finally:
        classifier.close()


async def test_a_download_is_checked_and_a_failure_is_named_and_tried_again_later(
    serve, monkeypatch, tmp_path, advance
):
    need(EMBEDDER)
    from huggingface_hub import try_to_load_from_cache

    def real(name):
        with open(
            try_to_load_from_cache(EMBEDDER.repository, name, revision=EMBEDDER.revision), "rb"
        ) as file:
            return file.read()

    bodies, asked = {file.name: real(file.name) for file in EMBEDDER.files}, []

    async def hub(request):
        name = request.path.partition(f"{EMBEDDER.revision}/")[2]
        if name not in bodies:
            return web.Response(status=404)
        asked.append(name)
        headers = {"X-Repo-Commit": EMBEDDER.revision, "ETag": hashlib.sha256(bodies[name]).hexdigest()}
        return web.Response(body=bodies[name], headers=headers)

    monkeypatch.setenv("HF_ENDPOINT", await serve(hub))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.delenv("HF_HUB_OFFLINE")
    right, bodies["tokenizer.json"] = bodies["tokenizer.json"], b"wrong"
    embedder = ModelProcess("It", "minilm", EMBEDDER, idle_seconds=60)
    for _ in range(2):
        with pytest.raises(ModelMissing, match="not the expected one"):
            await embedder.start()
        bodies["tokenizer.json"] = right
    advance(RETRY_SECONDS)
    assert len((await embedder.answers(["Now it works"]))[0]) == 384
    embedder.close()
    assert "onnx/model_quantized.onnx" in asked


async def test_offline_the_cause_is_named():
    absent = ModelProcess("It", "minilm", Pinned("nobody/nothing", "0" * 40, (File("a", 1, ""),)), 60)
    with pytest.raises(ModelMissing, match="It could not be downloaded"):
        await absent.start()
    assert not model_processes()
