"""Opening a mail tells its sender nothing."""

import lxml.html

from tests.support.items import entry, follow_streams, store

INLINE = "data:image/png;base64,AAAA"
BODY = f"""<p><img src="https://c.example/1.jpg?a=1&amp;b=2" alt="A &lt;gull&gt;"><img src="{INLINE}"></p>
<a href="https://shop.example/"><b><img src="https://c.example/2.jpg"></b></a>
<video src="https://c.example/3.mp4" poster="https://c.example/3.jpg"></video>"""


async def test_remote_pictures_are_links_until_someone_asks_for_them(app, grant, operator, client):
    (letters,) = await follow_streams(app, grant)
    (id,) = await store(app, grant, letters, entry("Tides", kind="email", body=BODY))

    async def body():
        return lxml.html.fragment_fromstring((await client.get(f"/api/v1/items/{id}")).json()["body"], True)

    held = await body()
    assert held.xpath("//img/@src | //@poster") == [INLINE]
    assert [(link.text_content(), link.get("href")) for link in held.iter("a")][:3] == [
        ("[Picture: A <gull>]", "https://c.example/1.jpg?a=1&b=2"),
        ("Link", "https://shop.example/"),
        ("[Picture]", "https://c.example/2.jpg"),
    ]
    assert "/-/image" not in (await operator.open(f"/-/items/{id}")).text
    await operator.open(operator.all("//a[.='Show the pictures']/@href")[0])
    assert len(operator.all("//img[starts-with(@src, '/-/image')]")) == 2

    (app.settings.home / "sources" / "rss.yaml").write_text("protocol: rss\nremotePictures: true")
    assert len((await body()).xpath("//img")) == 3


async def test_a_folder_of_mail_may_show_its_pictures_too(app, grant, tmp_path_factory):
    document = f"protocol: folder\npath: {tmp_path_factory.mktemp('mail')}\nremotePictures: true"
    (app.settings.home / "sources" / "letters.yaml").write_text(document)
    assert "no such field" not in repr(await app.sources.check(grant, "letters"))
