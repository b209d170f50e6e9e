//! Everyday Python, in real components.

use packhost_tests::*;
use serde_json::json;

use super::as_author;

const EVERYDAY: &str = r#"
import asyncio
import logging
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

from dateutil.tz import gettz
from packhost_sdk import AsyncContext, Context, Pack

pack = Pack("private.everyday")
print("imported")
logging.warning("early")


@dataclass
class Order:
    id: UUID
    at: datetime
    due: date
    price: Decimal
    place: tuple[int, str]
    tags: set[str]


@pack.node
def localise(ctx: Context, order: Order) -> Order:
    print("running")
    logging.warning("late")
    order.at = order.at.astimezone(ZoneInfo("Europe/Berlin"))
    order.price *= 3
    order.tags.add(order.at.astimezone(gettz("Asia/Tokyo")).tzname())
    return order


@pack.node
def late_imports(ctx: Context, _: dict) -> list[str]:
    import csv
    import statistics
    import xml.etree.ElementTree as xml

    from helper import WORD

    return [*next(csv.reader(['"a,b"'])), str(statistics.median([1, 2, 9])), xml.XML("<c/>").tag, WORD]


@pack.node
async def fan_out(ctx: AsyncContext, _: dict) -> list[str]:
    calls = (ctx.mcp.call_tool("s", "read", {"n": n}) for n in range(3))
    return [result.text for result in await asyncio.gather(*calls)]


@pack.node
def secret(ctx: Context, _: dict) -> str:
    return open("/pack/.env").read()
"#;

fn new_pack(project: &Project, dependencies: &str, source: &str) {
    project.run(&["new", "p", "--lang", "python"]).succeeded();
    depend_on(project, dependencies);
    project.write("p/app.py", source);
}

fn depend_on(project: &Project, dependencies: &str) {
    let manifest = project.read("p/pyproject.toml");
    let line = manifest.lines().find(|line| line.starts_with("dependencies")).unwrap();
    project.write(
        "p/pyproject.toml",
        manifest.replace(line, &format!("dependencies = [{dependencies}]")),
    );
}

#[test]
fn everyday_types_zones_imports_and_async_nodes_work() {
    let server = Scripted::on_call(|request| Act::text(&request.args()["n"]));
    let project = Project::new(server.config());
    new_pack(&project, "'python-dateutil==2.9.0.post0'", EVERYDAY);
    project.write("p/helper.py", "WORD = 'own'");
    project.write("p/.env", "TOKEN=not-for-the-component");
    project.write("p/test_app.py", "def test_it_imports():\n    import app\n");
    as_author(&project, "cd p; rm -r .packhost; packhost setup; pytest").succeeded();
    assert_contains!(as_author(&project, "packhost build p").succeeded().stderr, "imported");
    assert!(!project.read("p/pack.wasm").contains("not-for-the-component"));

    let id = "12345678-1234-5678-1234-567812345678";
    let order = json!({ "id": id, "at": "2026-07-01T12:00:00Z", "due": "2026-07-31", "price": "0.10", "place": [1, "a"], "tags": ["x"] });
    let input = order.to_string();
    let localised =
        as_author(&project, &format!("packhost run p/pack.wasm localise --input '{input}'"))
            .succeeded();
    let mut expected = order;
    expected["at"] = "2026-07-01T14:00:00+02:00".into();
    expected["price"] = "0.30".into();
    expected["tags"] = json!(["JST", "x"]);
    assert_eq!(localised.json(), expected);
    assert_contains!(localised.stderr, "running");
    assert_contains!(localised.stderr, "WARNING:root:late");

    let output = |node| project.json(&["run", "p/pack.wasm", node])["output"].take();
    assert_eq!(output("late-imports"), json!(["a,b", "2", "c", "own"]));
    assert_eq!(output("fan-out"), json!(["0", "1", "2"]));
    let calls = project.json(&["runs", "last"])["calls"].take();
    assert_eq!([&calls[0]["step"], &calls[2]["step"]], [0, 0]);
    let denied = project.run(&["run", "p/pack.wasm", "secret"]).exited(1).stderr;
    assert!(
        denied.contains("cannot read the pack's folder")
            && denied.contains(r#"open("/pack/.env")"#),
        "{denied}"
    );
}

#[test]
fn a_native_dependency_is_named_in_one_line_with_what_to_use() {
    let source = r#"
from packhost_sdk import Context, Pack
from pydantic import BaseModel

pack = Pack("private.models")

class Count(BaseModel):
    n: int

@pack.node
def count(ctx: Context, given: dict[str, str]) -> int:
    return Count(**given).n
"#;
    let project = Project::empty();
    new_pack(&project, "'pydantic>=2,<3'", source);
    let refused = as_author(&project, "packhost build p --quiet").exited(1).stderr;
    assert_eq!(refused.lines().count(), 1, "{refused}");
    assert!(
        refused.contains("`pydantic_core` is native") && refused.contains("`pydantic<2`"),
        "{refused}"
    );

    let late = "def late():\n    import broken, pydantic_core\n";
    project.write("p/broken.py", "def f(:");
    project.write(
        "p/app.py",
        format!(
            "{}\n{late}",
            source.replace("from pydantic import BaseModel", "BaseModel = object")
        ),
    );
    let warned = as_author(&project, "packhost build p").succeeded().stderr;
    assert_contains!(
        warned,
        "inside a function will fail: the dependency `pydantic_core` is native"
    );
    assert_contains!(warned, r#"File "broken.py", line 1"#);

    project.write("p/app.py", source);
    depend_on(&project, "'pydantic<2'");
    assert_eq!(as_author(&project, r#"packhost run p --input '{"n": "7"}'"#).succeeded().json(), 7);
}

#[test]
fn a_save_does_not_build_the_interpreter_again() {
    let project = Project::empty();
    project.run(&["new", "p", "--lang", "python"]).succeeded();
    as_author(&project, "packhost run p").succeeded();
    project.write("p/app.py", project.read("p/app.py").replace("Hello", "Howdy"));
    let saved = as_author(&project, "packhost run p").succeeded();
    assert_eq!(saved.json(), json!({ "greeting": "Howdy, world!" }));
    assert!(
        saved.stderr.contains("Importing the pack's modules")
            && !saved.stderr.contains("interpreter"),
        "{saved:?}"
    );
}
