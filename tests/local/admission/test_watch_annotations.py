"""What admission makes of podprof.dev/watch and podprof.dev/keep."""

import pytest

from support import specs

from .test_misplaced import PLACES, owner, warnings

WATCHED = {"podprof.dev/watch": "true"}


def admit(api, annotations, **spec):
    """Returns the names of the sidecar's variables, or None if there is none; and the warnings."""
    answer = api.create(specs.pod("p", "i", annotations=annotations, **spec))
    assert answer.accepted, answer.object["message"]
    sidecars = answer.object["spec"].get("initContainers")
    return sidecars and [variable["name"] for variable in sidecars[0]["env"]], answer.ours


def test_a_job_gets_a_sidecar_which_has_a_first_order_only_for_a_profile(api):
    variables, warned = admit(api, {"watch": "true", "container": "main"})
    assert "PODPROF_ORDER" not in variables and warned == []
    variables, warned = admit(api, {"watch": "true", "profile": "cpu"})
    assert "PODPROF_ORDER" in variables and warned == []


def test_a_server_stays_pid_1_unless_it_asks_for_a_sidecar(api):
    assert admit(api, {"watch": "true"}, restartPolicy="Always") == (None, [])
    assert admit(api, {"watch": "true", "inject": "sidecar"}, restartPolicy="Always")[0]


@pytest.mark.parametrize(
    "annotations",
    [
        {"watch": "false", "keep": "1h"},
        {"watch": "true", "profile": "none"},
        {"watch": "true", "inject": "ephemeral"},
    ],
)
def test_these_leave_the_pod_as_it_is(api, annotations):
    assert admit(api, annotations) == (None, [])


def test_values_work_as_people_type_them(api):
    typed = ["True", " yes\n", '"true"', "ON", "hang, crash,", "[Hang; MEMORY]", "\ufeffrecord"]
    keeps = ["24H", " 7d ", "1.5 hours", "3600", "'2d'", "90\xa0min", "1d,"]
    for value, keep in zip(typed, keeps, strict=True):
        variables, warned = admit(api, {"watch": value, "keep": keep})
        assert variables and warned == [], (value, keep)


@pytest.mark.parametrize(
    ("annotations", "words"),
    [
        ({"watch": "hang,oom"}, 'podprof.dev/watch: "oom" is no kind of incident'),
        ({"watch": ""}, "podprof.dev/watch: "),
        ({"watch": "hang," * 9999}, "podprof.dev/watch: the value has over"),
        ({"watch": "true", "keep": "-1h"}, 'podprof.dev/keep: "-1h" is not a duration'),
        ({"watch": "true", "keep": "24"}, 'podprof.dev/keep: "24" is not between 1m and 30d'),
        ({"watch": "true", "container": "x"}, "podprof.dev/container: the pod has no container"),
        ({"keep": "1h"}, "podprof.dev/keep has no effect without podprof.dev/watch"),
        ({"wach": "true"}, 'did you mean podprof.dev/watch: "true"?'),
        ({"from": "02:55"}, "podprof.dev/from is not an option and is ignored; to read a watch's"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_mistake_is_named_and_starts_nothing(api, annotations, words):
    variables, (warning,) = admit(api, annotations)
    assert variables is None and words in warning


def test_a_label_is_told_from_an_annotation(api):
    _, (warning,) = admit(api, {}, labels=WATCHED)
    assert "podprof.dev/watch has no effect as a label" in warning


@pytest.mark.parametrize("kind", PLACES)
def test_it_may_be_on_an_owner_itself_where_its_mistakes_are_named_too(api, kind):
    keep = {"podprof.dev/keep": "2h"}
    assert warnings(api, owner(kind, {"annotations": WATCHED | keep})) == []
    assert warnings(api, owner(kind, {"annotations": WATCHED}, {"annotations": keep})) == []
    (warning,) = warnings(api, owner(kind, {"annotations": WATCHED | {"podprof.dev/keep": "x"}}))
    assert warning.startswith(f'podprof.dev/keep on {kind} o: "x" is not a duration')
