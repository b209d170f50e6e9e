import enum
import json
import os
import subprocess
import sys
import typing
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from uuid import UUID

import pytest
from packhost_sdk import Context, NodeError, Pack, Raw, RefusedError
from packhost_sdk.testing import FakeHost, structured, text

ID = "123e4567-e89b-12d3-a456-426614174000"
DAY = date(2026, 1, 31)
MOMENT = datetime(2026, 1, 31, 9, 30, tzinfo=UTC)


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


class Line(NamedTuple):
    price: Decimal
    count: int = 1


class Chain(NamedTuple):
    rest: "Chain | None"


@dataclass
class Invoice:
    due: date
    lines: tuple[Line, ...] = ()


def echo_pack(kind, seen):
    def echo(ctx, given: kind) -> kind:
        seen.append(given)
        return given

    pack = Pack("p")
    pack.node(echo)
    return pack


def schema(kind):
    return json.loads(echo_pack(kind, [])._describe("1", None))["nodes"][0]["inputSchema"]


@pytest.mark.parametrize(
    ("kind", "given", "value", "written"),
    [
        (datetime, '"2026-01-31T09:30:00Z"', MOMENT, None),
        (datetime, '"2026-01-31t09:30:00.000000001z"', MOMENT, '"2026-01-31T09:30:00Z"'),
        (
            datetime,
            '"2026-01-31T10:30:00+01:00"',
            MOMENT.astimezone(timezone(timedelta(hours=1))),
            None,
        ),
        (datetime, '"2026-01-31 09:30"', datetime(2026, 1, 31, 9, 30), '"2026-01-31T09:30:00"'),
        (date, '"2026-01-31"', DAY, None),
        (time, '"00:00"', time(0), '"00:00:00"'),
        (timedelta, '"P1DT2H30M"', timedelta(days=1, minutes=150), None),
        (timedelta, '"-PT10.25S"', timedelta(seconds=-10.25), None),
        (timedelta, '"PT0S"', timedelta(0), None),
        (timedelta, '"P2W"', timedelta(days=14), '"P14D"'),
        (Decimal, '"12.50"', Decimal("12.50"), None),
        (Decimal, "9007199254740993.10", Decimal("9007199254740993.10"), '"9007199254740993.10"'),
        (Decimal, "1e-8", Decimal("1e-8"), '"0.00000001"'),
        (Decimal, "1e9999", Decimal("1e9999"), '"1E+9999"'),
        (UUID, f'"{ID.upper()}"', UUID(ID), f'"{ID}"'),
        (tuple[int, date], '[1,"2026-01-31"]', (1, DAY), None),
        (tuple[int, ...], "[1,2,3]", (1, 2, 3), None),
        (tuple, '[1,"a"]', (1, "a"), None),
        (typing.Tuple, "[1]", (1,), None),  # noqa: UP006
        (tuple[()], "[]", (), None),
        (Line, '["2"]', Line(Decimal(2)), '["2",1]'),
        (Chain, "[[null]]", Chain(Chain(None)), None),
        (set[int], "[10,9]", {9, 10}, "[9,10]"),
        (frozenset[date], '["2026-01-31"]', frozenset([DAY]), None),
        (date | datetime | str, '"2026-01-31T09:30:00Z"', MOMENT, None),
        (datetime | date | str, '"2026-01-31"', DAY, None),
        (str | Annotated[date, "A day."], '"2026-01-31"', DAY, None),
        (date | datetime | str, '"soon"', "soon", None),
        (list[Annotated[int, {"minimum": 1}]] | None, "[1]", [1], None),
        (int | Decimal, "1.5", Decimal("1.5"), '"1.5"'),
        (dict[date, Decimal], '{"2026-01-31":"1"}', {DAY: Decimal(1)}, None),
        (dict[UUID | datetime, int], '{"2026-01-31T09:30:00Z":1}', {MOMENT: 1}, None),
        (dict[int, int], '{"-7":1}', {-7: 1}, None),
        (dict[Size, int], '{"2":1}', {Size.LARGE: 1}, None),
    ],
)
def test_a_value_is_read_and_written(kind, given, value, written):
    seen = []
    pack = echo_pack(kind, seen)
    pack._describe("1", None)
    assert pack._invoke(FakeHost(), "echo", given, "{}") == (written or given)
    assert repr(seen) == repr([value]) or (type(value) is set and seen == [value])


@pytest.mark.parametrize(
    ("kind", "given", "message"),
    [
        (
            Invoice,
            '{"due":"2026-02-30"}',
            'input.due must be a date, such as "2026-01-31", not "2026-02-30"',
        ),
        (date, '"2026-01-31T09:30:00Z"', "must be a date,"),
        (date, "20260131", "must be a date,"),
        (datetime, '"2026-01-31"', 'such as "2026-01-31T09:30:00Z"'),
        (time, '"25:00"', 'such as "09:30:00"'),
        (timedelta, '"P1M"', "no years or months"),
        (timedelta, '"PT"', "must be a duration"),
        (timedelta, '"P9999999999D"', "must be a duration"),
        (Decimal, '"NaN"', 'such as "12.50"'),
        (Decimal, '"Infinity"', "must be a decimal"),
        (Decimal, '"1_0"', "must be a decimal"),
        (Decimal, "true", "must be a decimal"),
        (Decimal, "1e99999999999999999999", "must be a decimal"),
        (UUID | None, '"7"', f'such as "{ID}"'),
        (tuple[int, int], "[1]", "input must be an array of length 2, not 1"),
        (Line, "[]", "of length 1 to 2"),
        (Line, "{}", "give an array: [price, count]"),
        (set[int], "[1,2,1]", "input[2] repeats an earlier item"),
        (set[Any], "[[1]]", "input[0] cannot be in a set"),
        (dict[date, int], '{"today":1}', "a key of input must be a date"),
        (dict[Decimal, int], '{"1":1,"1.0":2}', "repeats an earlier key"),
    ],
)
def test_a_bad_value_is_named_with_the_right_form(kind, given, message):
    with pytest.raises(NodeError) as failure:
        echo_pack(kind, [])._invoke(FakeHost(), "echo", given, "{}")
    assert failure.value.code == "validation_error"
    assert message in failure.value.message


def test_the_schemas_use_standard_keywords():
    day = {"type": "string", "format": "date"}
    assert schema(Annotated[date, "Due."]) == {**day, "description": "Due."}
    assert schema(set[date]) == {"type": "array", "items": day, "uniqueItems": True}
    assert schema(tuple[date, ...]) == {"type": "array", "items": day}
    assert schema(tuple[date]) == {
        "type": "array",
        "prefixItems": [day],
        "minItems": 1,
        "maxItems": 1,
    }
    assert [schema(kind)["format"] for kind in (datetime, UUID)] == ["date-time", "uuid"]
    assert [item["title"] for item in schema(Line)["prefixItems"]] == ["price", "count"]
    assert (schema(Line)["minItems"], schema(Line)["maxItems"]) == (1, 2)
    assert schema(dict[date, int])["propertyNames"] == day
    assert schema(dict[Size, int])["propertyNames"] == {"enum": ["1", "2"]}


def test_types_that_cannot_be_read_are_refused_when_described():
    with pytest.raises(TypeError, match="frozen=True"):
        schema(set[Invoice])
    with pytest.raises(TypeError, match="as a dict's key"):
        schema(dict[tuple[int, int], int])


def test_a_set_is_written_in_one_order_whatever_the_hashes():
    value = "{'b', 'a b', 'a', 10, 9.5, None, frozenset('yx')}"
    code = f"from packhost_sdk import Raw; print(Raw.of({value}).raw)"
    for seed in "12":
        env = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": str(Path(__file__).parents[1])}
        written = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
        assert written.strip() == '[9.5,10,"a","a b","b",["x","y"],null]'
    assert Raw.of({Decimal(10), Decimal(9)}).raw == '["9","10"]'


def test_the_types_work_in_settings_calls_and_answers():
    pack = Pack("p")
    invoice = {"due": "2026-01-31", "lines": [[Raw("0.10"), 3]]}
    host = FakeHost().on_tool("s", "t", structured(invoice)).on_ask(invoice)

    @pack.node
    def bill(ctx: Context[Invoice], given: None) -> list[Invoice]:
        found = ctx.mcp.call_tool("s", "t", {"on": {ctx.settings.due}}).structured_as(Invoice)
        return [found, ctx.ask("Which?", Invoice)]

    written = '{"due":"2026-01-31","lines":[["0.10",3]]}'
    assert pack._invoke(host, "bill", "{}", '{"due":"2026-02-01"}') == f"[{written},{written}]"
    assert host.calls[0].arguments == {"on": ["2026-02-01"]}


def test_a_decimal_that_is_no_number_is_not_sent():
    host = FakeHost().on_tool("s", "t", text("sent"))
    with pytest.raises(RefusedError, match="use a finite number"):
        host.context().mcp.call_tool("s", "t", {"a": Decimal("NaN")})


def test_state_is_read_as_a_kind():
    state = FakeHost().context().state
    assert state.update("days", lambda days: days | {DAY}, set(), kind=set[date]) == {DAY}
    assert state.get("days") == ["2026-01-31"]
    assert state.get("days", kind=set[date]) == {DAY}
    assert state.list(kind=tuple[date])[0].value == (DAY,)
    assert state.update("last", lambda last: last or DAY, kind=date) == DAY
    with pytest.raises(ValueError, match=r"state\['last'\] must be a UUID"):
        state.entry("last", kind=UUID)
