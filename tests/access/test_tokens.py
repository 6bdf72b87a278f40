import logging

import pytest

from firstword import FirstwordError
from serve_app.access.keys import Key, digest, write_keys
from serve_app.access.tokens import Tokens
from serve_app.errors import RequestError
from tests.support.doors import audio_of, http, native_turn, piece, send, socket, until_done
from tests.support.fakes import heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

KEY = Key(name="app", sha256=digest("hush"), max_streams=1, admin=True)


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


async def mint(client, **asked):
    return (await client.post("/access-token", json=asked, headers=bearer("hush"))).json()["token"]


async def status_of_speech(client, token):
    answer = await client.post("/tts/bytes", json=piece("a", "Hi"), headers=bearer(token))
    return answer.status_code


def test_only_the_token_as_it_was_made_opens_and_only_until_it_expires():
    now, keys = [0.0], {"app": KEY}
    tokens = Tokens(b"secret", lambda: now[0])
    token = tokens.make(KEY, 60, may_speak=True)
    assert tokens.open(token, keys.get) is KEY
    altered = [token[:at] + "AB"[token[at] == "A"] + token[at + 1 :] for at in range(len(token))]
    foreign = Tokens(b"other", lambda: 0).make(KEY, 60, may_speak=True)
    keyless = tokens.make(None, 60, may_speak=True)
    for bad in [*altered, foreign, keyless, token[:-1], f"{token}!", f"{token}é", "fwt_"]:
        with pytest.raises(RequestError, match="not valid"):
            tokens.open(bad, keys.get)
    now[0] = 60
    with pytest.raises(RequestError, match="expired"):
        tokens.open(token, keys.get)


async def test_a_token_speaks_at_any_door_and_router_within_its_keys_quota(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "firstword")
    write_keys(tmp_path / "keys", [KEY])
    auth = {"keys_file": tmp_path / "keys"}
    async with echo_cluster(routers=2, auth=auth, text=NEVER_IDLE) as rig, http(rig) as client:
        token = await mint(client, grants={"tts": True}, expires_in=3600)
        async with rig.client(1, api_key=token) as other, other.speak("There") as speech:
            assert heard(await speech.read()) == "There"
        async with socket(rig, f"/v1/stream?api_key={token}") as ws:
            await send(ws, {"start": {}}, {"text": "Page"}, {"finalize": {}})
            assert heard((await native_turn(ws))[1]) == "Page"
        await rig.until_idle()
        async with socket(rig, f"/tts/websocket?access_token={token}") as ws:
            await send(ws, piece("a", "Who", more=True))
            await until(lambda: rig.router.utterances)
            assert await status_of_speech(client, "hush") == 429
            rig.router.tokens.clock = lambda: float("inf")
            await send(ws, piece("a", "le."))
            assert heard(audio_of(await until_done(ws), "a")) == "Whole."
            await send(ws, piece("b", "Late."))
            assert "expired" in (await until_done(ws))[0]["message"]
    assert token not in caplog.text


async def test_a_token_manages_nothing_and_ends_with_its_key(tmp_path):
    write_keys(tmp_path / "keys", [KEY])
    async with echo_cluster(auth={"keys_file": tmp_path / "keys"}) as rig, http(rig) as client:
        token = await mint(client, expires_in=3600)
        for method, path in [
            ("POST", "/access-token"),
            ("PUT", "/v1/voices/mine"),
            ("DELETE", "/v1/voices/mine"),
            ("PUT", "/v1/rollouts/echo?state=promoted"),
        ]:
            for headers in (bearer(token), {"X-API-Key": token}):
                answer = await client.request(method, path, headers=headers)
                assert answer.status_code == 403 and "not a token" in answer.text
        assert (await client.post("/access-token")).status_code == 401
        too_long = {"json": {"expires_in": 3601}, "headers": bearer("hush")}
        assert (await client.post("/access-token", **too_long)).status_code == 400
        assert await status_of_speech(client, await mint(client, grants={"stt": True})) == 403
        assert await status_of_speech(client, token) == 200
        write_keys(tmp_path / "keys", [Key(name="app", sha256=digest("rotated"))])
        await until(lambda: not rig.router._keys.knows("hush"), 60)
        assert await status_of_speech(client, token) == 401
        with pytest.raises(FirstwordError, match="revoked"):
            async with rig.client(api_key=token) as other:
                await other.voices()
