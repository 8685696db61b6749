import pytest

from abs_otel.errors import InputError
from abs_otel.spec.variables import same, substitute, supplied


def test_a_lone_placeholder_keeps_its_type_and_keys_stay():
    template = {"{{n}}": ["{{n}}", "n={{n}} {{cases.ok}} {{map}}", "{{map}}", "{{ n }}", 3]}
    filled = substitute(template, {"n": 5, "cases.ok": True, "map": {"é": 1}})
    assert filled == {"{{n}}": [5, 'n=5 true {"é": 1}', {"é": 1}, "{{ n }}", 3]}


def test_a_value_is_not_read_as_a_template():
    assert substitute("{{a}}!", {"a": "{{b}} \\1", "b": "no"}) == "{{b}} \\1!"


def test_an_unbound_name_is_an_error_unless_asked_to_stay():
    with pytest.raises(InputError, match=r"unknown variable `orderID`\. Did you mean `orderId`"):
        substitute("#{{orderID}}", {"orderId": 1})
    assert substitute("{{a}} {{b}}", {"a": 1}, partial=True) == "1 {{b}}"


def test_equality_is_deep_typed_and_free_of_key_order():
    assert same({"a": {"x": 1, "y": [2.0]}}, {"a": {"y": [2], "x": 1}})
    for left, right in [("5", 5), (5, "5"), ([True], [1]), ({"a": 0}, {"a": False}), ([1], [1, 1]), ({}, {"a": 1})]:
        assert not same(left, right)


def test_flags_beat_the_environment_which_beats_the_config():
    bindings = supplied({"a": 1, "b": 1, "c": 1}, {"ABS_VAR_b": "2", "ABS_VAR_c": "2", "HOME": "x"}, ["c=x=3"])
    assert bindings == {"a": 1, "b": "2", "c": "x=3"}
    with pytest.raises(InputError, match="NAME=VALUE"):
        supplied({}, {}, ["c"])
