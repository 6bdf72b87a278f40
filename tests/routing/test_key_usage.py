"""Usage by key, through the real router."""

import pytest

from firstword import FirstwordError
from serve_app.access.keys import Key, digest, new_secret, write_keys
from serve_app.routing.gauges import start_counters
from tests.support.fakes import until
from tests.support.rig import NEVER_IDLE, echo_cluster


def key(name, **limits):
    return Key(name=name, sha256=digest(f"secret of {name}"), **limits)


def usage(told, name):
    counters = "key_characters", "key_audio_seconds", "key_refusals"
    return tuple(told.total(counter, key=name) for counter in counters)


async def speak(rig, secret, text="Hello"):
    async with rig.client(api_key=secret) as client:
        await client.speak(text).read()
    await rig.until_idle()


async def test_a_key_is_charged_for_its_own_calls_and_its_tokens_but_not_for_shadows(
    told, tmp_path
):
    write_keys(path := tmp_path / "keys", [app := key("app", max_streams=1), key("web")])
    settings = {"auth": {"keys_file": path}, "rollout": {"state_dir": tmp_path}}
    async with echo_cluster(canary={"share": 0, "shadow": 1}, **settings) as rig:
        token = rig.router.tokens.make(app, 600, may_speak=True)
        await speak(rig, "secret of app")
        await speak(rig, token, "Hi")
        async with rig.client(api_key=token) as client, client.stream() as held:
            await anext(held.events())
            for secret in ("secret of app", token, "nobody's"):
                with pytest.raises(FirstwordError):
                    await speak(rig, secret)
        await rig.until_idle()
    assert usage(told, "app") == (7, pytest.approx(0.7), 2)
    assert usage(told, "web") == usage(told, "(other)") == (0, 0, 0)
    page = told.reader.get_metrics_data().to_json()
    assert not any(secret in page for secret in ("secret of", token, app.sha256, "nobody"))


async def test_text_that_finds_no_room_is_a_refusal_and_no_characters(told, tmp_path):
    write_keys(path := tmp_path / "keys", [key("app")])
    settings = {"auth": {"keys_file": path}, "admission": {"max_wait_ms": 0}, "text": NEVER_IDLE}
    async with echo_cluster(1, **settings) as rig, rig.client(api_key="secret of app") as client:
        first, second = client.stream(), client.stream()
        await until(lambda: len(rig.router.utterances) == 2)
        first.send("Holding on ")
        await anext(aiter(first))
        second.send("Too late ")
        with pytest.raises(FirstwordError, match="had no room"):
            await second.read()
        assert usage(told, "app") == (0, 0, 1)


@pytest.mark.parametrize(("most", "named"), [(0, set()), (3, {"a", "b", "c"})])
async def test_the_series_stay_bounded_as_keys_come_and_go(told, tmp_path, most, named):
    write_keys(path := tmp_path / "keys", [key("a"), key("b")])
    settings = {"auth": {"keys_file": path}, "telemetry": {"max_key_names": most}}
    async with echo_cluster(**settings) as rig:
        start_counters(rig.router)
        assert told.labels("key_refusals", "key") == named - {"c"} | {"(other)"}
        rig.router._keys.value = {k.sha256: k for k in map(key, "cde")}
        for name in "edc":
            await speak(rig, f"secret of {name}")
    assert told.labels("key_characters", "key") == named | {"(other)"}
    assert told.total("key_characters") == 15
    assert told.total("key_characters", key="c") == 5 * bool(named)


async def test_a_name_that_gives_a_secret_away_is_not_shown(told, tmp_path):
    names = ["secret of app", f"was {new_secret()}", digest("secret of app")]
    write_keys(path := tmp_path / "keys", [key("app"), *map(key, names)])
    async with echo_cluster(auth={"keys_file": path}) as rig:
        start_counters(rig.router)
    assert told.labels("key_characters", "key") == {"app", "(other)"}
