from serve_app.config import BreakerSettings
from serve_app.replicas.breaker import Breaker, ModelHealth
from serve_app.replicas.placement import Replica, ReplicaView, in_rotation
from tests.support.clock import Clock

SETTINGS = BreakerSettings()


def breaker_after(outcomes, clock=None):
    """An outcome is "." for a success and "x" for a failure. A space is a second."""
    breaker = Breaker(SETTINGS, clock := clock or Clock())
    for outcome in outcomes:
        if outcome == " ":
            clock.now += 1
        else:
            breaker.record(outcome == ".")
    return breaker


def test_it_opens_above_one_percent_with_enough_errors_or_on_a_run():
    assert breaker_after(("." * 99 + "x") * 5).state == "closed"
    assert breaker_after(("." * 98 + "x") * 3).state == "open"
    assert breaker_after("." * 20 + "xx").state == "closed"
    assert breaker_after("x.x.x").state == "closed"
    assert breaker_after("." * 9000 + "xxxx").state == "closed"
    assert breaker_after("." * 9000 + "xxxxx").state == "open"


def test_old_errors_leave_the_window():
    breaker = breaker_after("." * 20 + "x.x.", clock := Clock())
    clock.now += 31
    for is_ok in [True] * 20 + [False]:
        breaker.record(is_ok)
    assert breaker.state == "closed"


def test_half_open_lets_traffic_back_gradually_and_a_failed_probe_doubles_the_wait():
    breaker = breaker_after("xxxxx", clock := Clock())
    assert not breaker.allows(0)
    clock.now += 5
    breaker.record(False)
    clock.now += 9.9
    assert breaker.state == "open"
    clock.now += 0.2
    for num_passed in range(10):
        assert breaker.state == "half_open"
        assert breaker.allows(num_passed) and not breaker.allows(num_passed + 1)
        breaker.record(True)
    assert breaker.state == "closed" and breaker.allows(1000)


def count_in_rotation(*histories, has_fallback=False):
    views = [ReplicaView(Replica("lm", "", "", "", 0), breaker_after(h)) for h in histories]
    return len(in_rotation(views, SETTINGS, has_fallback))


def test_a_low_error_rate_cuts_off_one_replica_but_never_all():
    good, erring, broken = "." * 100, ("." * 19 + "x") * 5, "." * 100 + "xx xx x"
    assert count_in_rotation(good, good, erring) == 2
    assert count_in_rotation(erring, erring, erring) == 3
    assert count_in_rotation(erring, erring, "." * 50 + "x") == 3
    assert count_in_rotation(erring, broken) == 1
    assert count_in_rotation(broken, ".x" * 5 + "x") == 0
    assert count_in_rotation(good + "x" * 20) == 1  # One burst.
    assert count_in_rotation(erring, erring, has_fallback=True) == 0


def test_a_model_degrades_above_a_thousandth_and_recovers():
    health = ModelHealth(SETTINGS, clock := Clock())
    for is_ok in ([True] * 999 + [False]) * 3:
        health.faults.record(is_ok)
    assert not health.is_degraded
    health.faults.record(False)
    assert health.is_degraded
    clock.now += 31
    assert not health.is_degraded


def test_a_model_that_errs_a_little_is_cut_off_only_for_a_fallback():
    health = ModelHealth(SETTINGS, Clock())
    health.breaker = breaker_after(("." * 19 + "x") * 5)
    assert health.allows(has_fallback=False) and not health.allows(has_fallback=True)


def test_the_rotation_starts_with_the_least_loaded_that_is_not_late():
    views = [ReplicaView(Replica("lm", name, "", "", 0), breaker_after([])) for name in "abcd"]
    views[0].is_late, views[1].load.demand, views[2].num_asked = True, 2, 1
    assert [view.replica.id for view in in_rotation(views, SETTINGS, False)] == list("dcba")
