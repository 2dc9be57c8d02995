import platform
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from headwater.net.client import NetError


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    host = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    path.write_bytes(
        builder.add_extension(host, critical=False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return path


@pytest.mark.skipif(platform.system() != "Linux", reason="only there can a test choose the system's store")
async def test_a_certificate_is_checked_against_the_systems_store(http, tmp_path, monkeypatch):
    async def handler(request):
        return web.Response(text="arrived")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate := self_signed(tmp_path / "server.pem"))
    server = RawTestServer(handler)
    await server.start_server(ssl=context)
    url = str(server.make_url("/"))
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    try:
        with pytest.raises(NetError, match="certificate"):
            await http.request("GET", url, private_hosts={"127.0.0.1"})
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert (await http.request("GET", url, private_hosts={"127.0.0.1"})).body == b"arrived"
    finally:
        await server.close()
