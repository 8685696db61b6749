"""Expressions mean what CEL says, and end."""

import random
import re

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings

from abs_otel.policy import cel_library
from abs_otel.policy.evaluation import Evaluation
from abs_otel.policy.syntax_tree import tree_of, written
from abs_otel.policy.values import Undecided
from tests.policy.steps import call, judged, outcome

ARGS = {"n": 7, "m": -2, "z": 0, "s": "a-b", "e": "", "l": [3, 1, 2], "k": [], "o": {"a": 1, "b": [4]}, "t": True}
FORMS = {
    "B": [
        *("args.t", "false", "has(args.o.a)", "has(args.x)", "args.x", "!B", "(B && B)", "(B || B)", "(B ? B : B)"),
        *("(I < I)", "(I >= I)", "(I == I)", "(S != S)", "(S < S)", "(L == L)", "(I in L)", "(S in args.o)"),
        *("L.all(i, i > I)", "L.exists(i, B && i == I)", "L.exists_one(i, i < I)", "args.o.all(j, j != S)"),
        *("S.startsWith(S)", "S.contains(S)", "S.matches('^a.b$')", "(type(I) == int)", "(type(S) == list)"),
    ],
    "I": [
        *("args.n", "args.m", "args.z", "1", "args.o['a']", "args.x", "(I + I)", "(I - I)", "(I * I)", "(I / I)"),
        *("(I % I)", "(-I)", "size(L)", "S.size()", "L[I]", "math.greatest(I, I)", "math.abs(I)", "S.indexOf('b')"),
    ],
    "S": ["args.s", "args.e", "'a'", "(S + S)", "S.upperAscii()", "S.replace('a', 'bb')", "S.split('-').join('a')"],
    "L": [
        *("args.l", "args.k", "args.o.b", "[I, I]", "(L + L)", "L.filter(i, i != I)", "L.map(i, i * I)", "L.sort()"),
        *(
            "L.map(i, i > 1, i + 1)",
            "L.distinct()",
            "L.sortBy(i, -i)",
            "lists.range(3)",
            "L.map(i, L.map(i, i)[0] + i)",
        ),
    ],
}


SLOT = re.compile(r"\b[BISL]\b")


def expression(chance, kind, depth):
    form = chance.choice([form for form in FORMS[kind] if depth or not SLOT.search(form)])
    return SLOT.sub(lambda slot: expression(chance, slot[0], depth - 1), form)


class Arguments:
    tokens = ()

    def value_of(self, name):
        return ARGS


def ours(text):
    tree = tree_of(cel_library.check(text, {})[0], {})
    try:
        return tree, Evaluation(Arguments()).value(tree)
    except Undecided:
        return tree, "error"


def test_random_expressions_have_the_value_that_googles_evaluator_gives():
    extensions = [ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()]
    theirs = cel.NewEnv(variables={"args": cel_library.NAMES["args"]}, extensions=extensions)
    chance, errors = random.Random(1), 0
    for _ in range(1500):
        text = expression(chance, chance.choice("BBISL"), 3)
        value = theirs.compile(text).eval(data={"args": ARGS})
        expected = "error" if value.type() == cel.Type.ERROR else value.plain_value()
        tree, found = ours(text)
        assert found == expected, text
        assert ours(written(tree))[1] == expected, text
        errors += expected == "error"
    assert 100 < errors < 700


@pytest.mark.parametrize(
    "that",
    [
        "1 < 1.5 && 2 * 1.5 == 3 && args.n / 2.0 == 3.5 && args.n / 2 == 3 && size(args.l) <= 3.0",
        "sum([0.1, 0.2]) == 0.3 && 0.3 - 0.1 >= 0.2 && sum([]) == 0 && sum(args.l) == 6",
        "args.quoted > 100 && args.quoted == 900 && 900 == args.quoted && args.quoted in [900] && args.code != 7",
        "args.quoted < args.cents && args.cents - args.quoted == 100 && args.cents / 400 == 2.5",
        "args.cents == '1000'",
        "args.yes == true && args.yes != false && string(args.quoted) + args.quoted == '900900'",
        "args.t != 1 && args.none == null",
        "now - date('2024-05-14') == duration('36h') && now.getHours() == 12",
        "date('2024-05-15T14:00:00+02:00') == now && date('2024-05-15T12:00:00Z') == timestamp('2024-05-15T12:00:00Z')",
        "args.half.lowerAscii().startsWith('a')",
    ],
)
def test_numbers_and_times_behave_as_a_business_expects(that):
    step = call("act", **ARGS, quoted="900", cents="1000.00", yes="true", code="007", none=None, half="A\ud83d")
    assert (outcome(that, step), outcome(f"!({that})", step)) == ("pass", "fail")


@pytest.mark.parametrize(
    ("that", "code"),
    [
        ("args.missing == 1", "no_field"),
        ("args.s > 1", "expression_error"),
        ("args.n", "expression_error"),
        ("args.n / args.z == 1", "expression_error"),
        ("date(args.s) < now", "expression_error"),
        ("args.n.startsWith('7')", "expression_error"),
        ("args.l[3] == 1", "expression_error"),
        ("args.quoted + args.quoted > 1", "expression_error"),
        ("args.masked != 'x'", "gap"),
    ],
)
def test_an_error_is_inconclusive_unless_the_rest_decides(that, code):
    step = call("act", **ARGS, masked="[REDACTED]", quoted="9")
    found = [outcome(text, step) for text in (that, f"!({that})", f"{that} || true", f"{that} && false")]
    assert found == [code, code, "pass", "fail"]


DOUBLING = {"a0": "args.s"} | {f"a{n + 1}": f"a{n} + a{n}" for n in range(50)}
SHARING = {"a0": "args.l"} | {f"a{n + 1}": f"dyn([a{n}, a{n}])" for n in range(50)}


@pytest.mark.parametrize(
    ("that", "lets"),
    [
        ("lists.range(900).all(a, lists.range(900).all(b, true))", {}),
        ("lists.range(9000).map(a, lists.range(9000)).size() > 0", {}),
        ("lists.range(900000000).size() > 0 || true", {}),
        ("a50 != ''", DOUBLING),
        ("a16.replace('', a16) != ''", DOUBLING),
        ("a50 == a50", SHARING),
        ("a50.flatten(50).size() > 0", SHARING),
    ],
)
def test_a_runaway_expression_stops_at_the_budget(that, lets):
    assert outcome(that, *[call("act", **ARGS)] * 500, guard={"let": lets}) == "over_budget"


def test_a_let_is_evaluated_only_if_used_and_sees_those_above_it():
    lets = {"unused": "args.missing.x", "limit": 5, "x": "args.n - limit"}
    guard = {"let": {"x": "x * 10"}}
    assert (
        judged(
            "x == 20 && [1].all(limit, limit == 1 && x == 20)", call("act", n=7), policy={"let": lets}, guard=guard
        ).verdict
        == "pass"
    )
