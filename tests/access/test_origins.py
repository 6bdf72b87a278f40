"""Which web pages may call, and the headers that carry a key."""

import pytest
from websockets.exceptions import InvalidStatus

from serve_app.access.keys import Key, digest, write_keys
from serve_app.cli.common import announce
from serve_app.config import Settings
from serve_app.config_loader import load_settings
from serve_app.errors import SetupError
from tests.support.doors import http, native_turn, send, socket
from tests.support.rig import echo_cluster

APP, OTHER = "https://app.test", "https://other.test"
SPEECH = {"model": "tts-1", "input": "Hi", "voice": "alloy", "response_format": "pcm"}
PREFLIGHT = {
    "Access-Control-Request-Method": "POST",
    "Access-Control-Request-Headers": "authorization,content-type,x-stainless-os",
}


@pytest.fixture
def keys(tmp_path):
    entries = [Key(name=name, sha256=digest(name), admin=name == "ann") for name in ("ann", "bob")]
    write_keys(tmp_path / "keys", entries)
    return {"keys_file": tmp_path / "keys"}


@pytest.mark.parametrize("listed", ["HTTPS://App.test:443/", "*"])
async def test_an_allowed_page_can_speak_and_read_refusals(keys, listed):
    auth = keys | {"allowed_origins": [listed]}
    async with echo_cluster(auth=auth) as rig, http(rig, headers={"Origin": APP}) as page:
        asked = await page.options("/v1/audio/speech", headers=PREFLIGHT)
        spoken = await page.post("/v1/audio/speech", json=SPEECH, headers={"X-API-Key": "ann"})
        refused = await page.post("/v1/audio/speech", json=SPEECH)
        assert [answer.status_code for answer in (asked, spoken, refused)] == [200, 200, 401]
        for answer in (asked, spoken, refused):
            assert answer.headers["access-control-allow-origin"] in (APP, listed)
        assert "x-stainless-os" in asked.headers["access-control-allow-headers"]
        assert "Retry-After" in refused.headers["access-control-expose-headers"]
        async with socket(rig, "/v1/stream?api_key=ann", origin=APP) as ws:
            await send(ws, {"start": {}}, {"text": "Hi"}, {"finalize": {}})
            assert (await native_turn(ws))[1]


@pytest.mark.parametrize("allowed", [[APP], []])
async def test_other_pages_are_refused_whatever_host_says(allowed):
    async with echo_cluster(auth={"allowed_origins": allowed}) as rig, http(rig) as client:
        rebound = f"http://rebound.test:{rig.http_port}"
        for origin in (OTHER, APP + ".other.test", "null", "", rebound, "http://127.0.0.1:1"):
            headers = {"Origin": origin, "Host": origin.partition("//")[2] or "x"}
            for method in ("POST", "OPTIONS"):
                answer = await client.request(
                    method, "/v1/audio/speech", json=SPEECH, headers=headers | PREFLIGHT
                )
                assert answer.status_code == 403 and "auth.allowed_origins" in answer.text
                assert "access-control-allow-origin" not in answer.headers
        for path in ("/v1/stream", "/tts/websocket"):
            with pytest.raises(InvalidStatus, match="403"):
                await socket(rig, path, origin=rebound)
        assert not rig.lm.opened


async def test_programs_and_the_playground_need_no_entry():
    async with echo_cluster(auth={"allowed_origins": []}) as rig, http(rig) as client:
        assert (await client.post("/v1/audio/speech", json=SPEECH)).is_success
        for origin in (rig.url, f"http://localhost:{rig.http_port}"):
            async with socket(rig, "/v1/stream", origin=origin):
                pass
        proxied = {"Origin": rig.url, "X-Forwarded-For": "192.0.2.1"}
        assert (await client.get("/v1/models", headers=proxied)).status_code == 403


async def test_an_allowed_page_is_no_operator():
    async with echo_cluster(auth={"allowed_origins": [APP]}) as rig, http(rig) as client:
        answer = await client.put("/v1/rollouts/echo?state=promoted", headers={"Origin": APP})
        assert answer.status_code == 403


async def test_unset_no_origin_is_refused_and_no_preflight_is_answered():
    async with echo_cluster() as rig, http(rig, headers={"Origin": OTHER}) as page:
        answer = await page.post("/v1/audio/speech", json=SPEECH)
        assert answer.is_success and "access-control-allow-origin" not in answer.headers
        assert (await page.options("/v1/audio/speech", headers=PREFLIGHT)).status_code == 405
        async with socket(rig, "/v1/stream", origin=OTHER):
            pass


@pytest.mark.parametrize(
    ("auth", "is_open"),
    [
        ({}, True),
        ({"allowed_origins": ["*"]}, True),
        ({"allowed_origins": []}, False),
        ({"keys_file": "k"}, False),
    ],
)
def test_a_server_that_any_page_can_use_says_so(auth, is_open, caplog):
    announce(Settings(auth=auth))
    assert ("any web page" in caplog.text) == is_open


@pytest.mark.parametrize(
    "origin", ["app.test", "https://app.test/page", "https://*.app.test", "'null'", "http://a:b"]
)
def test_what_could_never_match_is_no_origin(origin):
    with pytest.raises(SetupError, match="auth.allowed_origins.0: .*such as https://"):
        load_settings(None, [f"auth.allowed_origins=[{origin}]"])


async def test_voices_and_rollouts_take_either_header(keys, tmp_path):
    async with echo_cluster(auth=keys, voices={"dir": tmp_path}) as rig, http(rig) as client:
        for headers, statuses in [
            ({"X-API-Key": "ann"}, [200, 404, 404]),
            ({"X-API-Key": "bob"}, [200, 404, 403]),
            ({"X-API-Key": "wrong"}, [401, 401, 401]),
            ({"X-API-Key": "a gateway's own", "Authorization": "Bearer ann"}, [200, 404, 404]),
        ]:
            answers = [
                await client.get("/v1/voices", headers=headers),
                await client.delete("/v1/voices/none", headers=headers),
                await client.put("/v1/rollouts/echo?state=promoted", headers=headers),
            ]
            assert [answer.status_code for answer in answers] == statuses
