import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abs_otel.errors import InputError
from abs_otel.spec import when

BINDINGS = {"cases.n": 5, "text": "10", "off": "false", "yes": True, "quote": "' or true or '"}


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("true&&true", True),
        ("!false", True),
        ("NOT TRUE Or False", False),
        ("true or true and false", True),
        ("(true or true) and false", False),
        ("!{{cases.n}} == 0", False),
        ("{{cases.n}} === 5.0 && {{cases.n}} !== '5'", True),
        ("{{cases.n}}>=-1.5", True),
        ("{{text}} > 9", True),
        ("{{text}} == 10", False),
        ("'{{cases.n}}' == \"5\"", True),
        ("{{off}} == false", False),
        ("{{yes}} == 1", False),
        ("'2026-01-05' < '2026-02-01'", True),
        ("{{quote}} == 'x'", False),
        ("'it\\'s and' == \"it's and\"", True),
        pytest.param(" and ".join(["true"] * 5000), True, id="long"),
    ],
)
def test_conditions(condition, holds):
    assert when.evaluate(condition, BINDINGS) is holds


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("", "found the end"),
        ("1 ==", "found the end"),
        ("(true", r"expected `\)`"),
        ("1 < 2 < 3", "found `<`"),
        ("{{yes}} = true", "found `=`"),
        ("cases.n == 5", "expected a {{variable}}"),
        ("'open", "found `'`"),
        ("007 == 7", "found `007`"),
        ("len('a')", "found `len`"),
        ("true or {{cases.m}}", "Did you mean `cases.n`"),
        ("{{off}} > 1", "cannot order"),
        pytest.param("(" * 5000, "nested more than", id="brackets"),
        pytest.param("!" * 5000, "nested more than", id="negations"),
    ],
)
def test_a_broken_condition_is_an_error_and_never_false(condition, words):
    with pytest.raises(InputError, match=words):
        when.evaluate(condition, BINDINGS)


COMPARISONS = st.tuples(st.integers(-2, 2), st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), st.integers(-2, 2))
CONDITIONS = st.recursive(
    COMPARISONS.map(lambda parts: " ".join(map(str, parts))),
    lambda inner: (
        st.tuples(inner, st.sampled_from([" and ", " or "]), inner).map("".join)
        | inner.map("({})".format)
        | inner.map("not ({})".format)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(CONDITIONS)
def test_precedence_agrees_with_python(condition):
    assert when.evaluate(condition, {}) is eval(condition)
