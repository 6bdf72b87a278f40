"""Registering through the command line and HTTP, and speaking through gRPC."""

import asyncio
import logging

import click
import pytest
from click.testing import CliRunner

from firstword import FirstwordError
from serve_app.access.keys import Key, digest, write_keys
from serve_app.cli.commands.voices import voices
from serve_app.cli.http import call
from serve_app.models.base import VoiceNeeds
from serve_app.voices.clip import MAX_BYTES
from serve_app.voices.store import VoiceStore
from tests.support.fakes import heard
from tests.support.qwen3_clips import encode, voiced
from tests.support.rig import echo_cluster

CLIP = encode(voiced(1.5))
CLONES = {"voice_needs": VoiceNeeds(clones=True)}


@pytest.fixture
def cluster(tmp_path):
    """Its default model cannot clone, and the one named spare can."""
    write_keys(tmp_path / "keys", [Key(name=name, sha256=digest(name)) for name in ("ann", "bob")])

    def start(most=2, **settings):
        own = {"dir": tmp_path / "voices", "max_per_key": most}
        usual = {"spare": CLONES, "auth": {"keys_file": tmp_path / "keys"}, "voices": own}
        return echo_cluster(**usual | settings)

    return start


async def ask(rig, method, path="", key="ann", body=None, **headers):
    field = {"GET": "voices", "PUT": "voice", "DELETE": "removed"}[method]
    arguments = (f"/v1/voices{path}", field, method, key, body, headers)
    return (await asyncio.to_thread(call, rig.url, None, *arguments))[field]


async def command(*arguments):
    return await asyncio.to_thread(CliRunner().invoke, voices, list(map(str, arguments)))


def specs(rig, model="spare"):
    return [rig.of(stage, model)[0].engine.opened[-1].spec for stage in ("lm", "decoder")]


async def test_a_voice_is_added_spoken_on_any_router_and_removed(cluster, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "me.mp3").write_bytes(encode(voiced(2), "mp3", "libmp3lame"))
    async with cluster(routers=2, auth={}) as rig, rig.client(router=1) as client:
        facts = ["--transcript", "Geheim: 50%25\n你好", "--language", "de-AT", "--url", rig.url]
        added = await command("add", "Me", tmp_path / "me.mp3", *facts)
        assert added.output == "Registered Me: 2.0 s, with its transcript.\n"
        speech = client.speak("Hallo.", voice="me")
        assert heard(await speech.read()) == "Hallo."
        assert (speech.started.model, speech.started.voice) == ("spare", "Me")
        for spec in specs(rig):
            voice, _ = VoiceStore(tmp_path / "voices").load(spec.clone)
            assert (voice.transcript, spec.language) == ("Geheim: 50%25 你好", "de")
        listed = await command("--server", rig.address)
        assert listed.output.splitlines()[-1].split() == ["Me", "spare", "de,", "en-US"]
        with pytest.raises(FirstwordError, match="INVALID_ARGUMENT.*echo cannot clone.*spare"):
            await client.speak("Hi", voice="me", model="echo").read()

        misplaced = await command("--server", rig.address, "remove", "me", "--url", rig.url)
        assert "options go after `remove`" in misplaced.output
        assert (await command("remove", "me", "--url", rig.url)).exit_code == 0
        with pytest.raises(FirstwordError, match="NOT_FOUND"):
            await client.speak("Hi", voice="me").read()
    assert not list(tmp_path.glob("voices/*/*.voice"))
    assert "Geheim" not in caplog.text


async def test_a_voice_belongs_to_its_key(cluster):
    async with cluster() as rig, rig.client(api_key="ann") as ann, rig.client(api_key="bob") as bob:
        await ask(rig, "PUT", "/secret", body=CLIP)
        await ann.speak("Hi", voice="secret").read()
        hers = specs(rig)[0].clone
        with pytest.raises(FirstwordError, match="nearest: secret"):
            await ann.speak("Hi", voice="secrt").read()
        assert "secret" in [voice.name for voice in await ann.voices()]

        assert "secret" not in [voice.name for voice in await bob.voices()]
        assert await ask(rig, "GET", key="bob") == []
        for name in ("secret", "secrt", hers):
            with pytest.raises(FirstwordError, match="NOT_FOUND.*nearest: (?!.*secret)"):
                await bob.speak("Hi", voice=name).read()
        with pytest.raises(click.ClickException, match="nearest: none"):
            await ask(rig, "DELETE", "/secret", key="bob")

        await ask(rig, "PUT", "/secret", key="bob", body=encode(voiced(2)))
        await bob.speak("Hi", voice="secret").read()
        assert specs(rig)[0].clone != hers
        await ask(rig, "DELETE", "/secret", key="bob")
        assert await ask(rig, "GET") == [
            {"name": "secret", "language": "", "seconds": 1.5, "has_transcript": False}
        ]


async def test_refusals_name_their_cause(cluster):
    refused = [
        ("/a", {"key": "", "body": bytes(2**23)}, "a key is needed"),
        ("/PLAIN", {}, "built-in voice"),
        ("/..%2Fa", {}, "cannot name a voice"),
        ("/a?language=fr", {}, "does not speak 'fr'"),
        ("/a?transcript=Hi", {}, "is a header"),
        ("/a", {"Firstword-Transcript": "x" * 1001}, "transcript is over the limit"),
        ("/a", {"Firstword-Transcript": "%FF"}, "not UTF-8"),
        ("/a", {"body": encode(0 * voiced(2))}, "silent"),
        ("/a", {"body": bytes(MAX_BYTES + 1)}, "too large"),
        ("/a", {"body": iter([bytes(MAX_BYTES // 2)] * 3)}, "too large"),  # With no stated length.
        ("/a", {}, "may have 1 voices"),
    ]
    async with cluster(most=1) as rig:
        await ask(rig, "PUT", "/only", body=CLIP)
        for path, changes, cause in refused:
            with pytest.raises(click.ClickException, match=cause):
                await ask(rig, "PUT", path, **{"body": CLIP} | changes)
        assert [voice["name"] for voice in await ask(rig, "GET")] == ["only"]


@pytest.mark.parametrize(
    ("settings", "cause"), [({"spare": None}, "no served model can clone"), ({"most": 0}, "is off")]
)
async def test_a_cluster_that_could_not_use_a_voice_takes_none(cluster, settings, cause):
    async with cluster(**settings) as rig:
        with pytest.raises(click.ClickException, match=cause):
            await ask(rig, "PUT", "/a", body=CLIP)


async def test_a_damaged_voice_is_reported_and_the_others_work(cluster, tmp_path):
    async with cluster() as rig, rig.client(api_key="ann") as client:
        for name in ("bad", "good"):
            await ask(rig, "PUT", f"/{name}", body=CLIP)
        next(tmp_path.glob("voices/*/bad.voice")).write_bytes(b"")
        with pytest.raises(FirstwordError, match="'bad' is damaged"):
            await client.speak("Hi", voice="bad").read()
        assert ["error" in voice for voice in await ask(rig, "GET")] == [True, False]
        assert (await client.voices())[-1].name == "good"
        assert heard(await client.speak("Hi", voice="good").read()) == "Hi"


async def test_built_in_voices_never_touch_the_store(cluster):
    async with cluster() as rig, rig.client(api_key="ann") as client:
        rig.router.voice_store = None
        for options in ({}, {"voice": "OTHER", "model": "spare"}):
            assert heard(await client.speak("Hi", **options).read()) == "Hi"


@pytest.mark.parametrize(
    ("needs", "lack"),
    [
        ({"clip_s": (5, 30)}, "a clip of 5 to 30 s"),
        ({"clip_s": (5, float("inf"))}, "a clip of 5 s or more"),
        ({"needs_transcript": True}, "a transcript"),
    ],
)
async def test_a_model_says_what_a_voice_lacks(cluster, needs, lack):
    async with cluster(spare={"voice_needs": VoiceNeeds(clones=True, **needs)}) as rig:
        await ask(rig, "PUT", "/me", body=CLIP)
        async with rig.client(api_key="ann") as client:
            with pytest.raises(FirstwordError, match=f"spare needs voice me to have {lack}"):
                await client.speak("Hi.", voice="me").read()
