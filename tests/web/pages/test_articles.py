import base64
import io
import wave
from xml.sax.saxutils import escape

from aiohttp import web
from playwright.async_api import expect

from tests.support.publisher import post, rss

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
NOTE = '<p>Nine metres<sup><a href="#fn1">1</a></sup></p><ol><li id="fn1">{}</li></ol>'


def silence(seconds):
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(b"\x80" * 8000 * seconds)
    return file.getvalue()


async def test_an_article_shows_whole_and_contacts_nobody_until_pressed(browse, site, save, serve, tmp_path):
    (episode := tmp_path / "talk.wav").write_bytes(silence(60))
    played = []

    async def podcast(request):
        played.append(request.path)
        return web.FileResponse(episode)

    host = await serve(podcast)
    body = (
        f'<img src="blank.gif" data-src="{site.base}/crane.png"><img src="data:image/png;base64,{DOT}">'
        "<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>"
        f'<video src="{host}/launch.webm" poster="{site.base}/crane.png" autoplay></video>'
        '<iframe src="https://video.example/embed/1"></iframe>' + NOTE.format("At low tide.")
    )
    enclosed = f'<enclosure url="{host}/talk.wav" type="audio/wav"/></item>'
    site.routes["/crane.png"] = {"body": base64.b64decode(DOT), "headers": {"Content-Type": "image/png"}}
    site.routes["/feed"] = rss(
        post(2, description=escape(NOTE.format("Another post's."))),
        post(1, description=escape(body)).replace("</item>", enclosed),
    )
    await save("port", f"rss:{site.base}/feed")
    # The fixture fails a test whose first page asks another host, so the presses happen in a second tab.
    watched = await browse("/port")
    page = await watched.context.new_page()
    await page.route("https://video.example/**", lambda route: route.fulfill(body="Playing"))
    await page.goto("/port")
    for tab in (watched, page):
        await tab.get_by_role("link", name="Post 2").click()
        await tab.get_by_role("link", name="Post 1").click()
        await expect(tab.locator(".prose img")).to_have_count(2)
        for picture in await tab.locator(".prose img").all():
            await expect(picture).to_have_js_property("naturalWidth", 1)
    above, below = [await number.bounding_box() for number in await page.locator("mn").all()]
    assert above["y"] < below["y"] and played == []

    await page.locator(".prose sup a").last.click()
    await expect(page.get_by_text("At low tide.").last).to_be_focused()
    await page.get_by_role("link", name="Open from video.example").click()
    await expect(page.frame_locator(".prose iframe").get_by_text("Playing")).to_be_visible()

    await page.locator("audio").evaluate(
        """async (audio) => {
          await audio.play();
          audio.currentTime = 42;
          audio.pause();
          await new Promise((resolve) => (audio.onseeked = resolve));
        }"""
    )
    await page.reload()
    assert (
        42
        <= await page.locator("audio").evaluate("(audio) => audio.play().then(() => audio.currentTime)")
        < 59
    )
    assert set(played) == {"/talk.wav"}
