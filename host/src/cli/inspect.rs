//! `inspect`.

use std::path::Path;

use super::context::Context;
use super::packs::find_pack;
use super::status::Status;
use crate::error::Result;
use crate::json::Json;

pub(super) async fn inspect(context: &Context, pack: &Path) -> Result<Status> {
    let pack = find_pack(context, pack).await?;
    if context.options.json {
        return context.terminal.print_json(&pack).map(|()| Status::Done);
    }
    let list = |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
    print_facts(
        context,
        [
            ("pack", Some(format!("{} {}", pack.name(), pack.version()))),
            ("about", pack.description().map(str::to_owned)),
            ("digest", Some(pack.digest().into())),
            ("servers", Some(pack.servers().map_or("any that its tenant has".into(), list))),
            ("imports", Some(list(pack.imports()))),
            ("settings", pack.settings_schema().map(Json::to_string)),
        ],
    )?;
    for node in pack.nodes() {
        context.terminal.print("")?;
        print_facts(
            context,
            [
                ("node", Some(node.name().into())),
                ("about", node.description().map(|text| text.replace('\n', " "))),
                ("input", node.input_schema().map(Json::to_string)),
                ("output", node.output_schema().map(Json::to_string)),
            ],
        )?;
    }
    Ok(Status::Done)
}

fn print_facts<const N: usize>(
    context: &Context,
    facts: [(&str, Option<String>); N],
) -> Result<()> {
    context.terminal.print_rows(
        facts.into_iter().filter_map(|(name, value)| Some([format!("{name:8}"), value?])),
    )
}
