//! `inspect`.

use std::path::Path;

use super::{Context, Status};
use crate::{Json, Result};

impl Context {
    pub(super) async fn inspect(&self, pack: &Path) -> Result<Status> {
        let pack = self.pack(pack).await?;
        if self.options.json {
            return self.terminal.print_json(&pack).map(|()| Status::Done);
        }
        let list =
            |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
        self.print_facts([
            ("pack", Some(format!("{} {}", pack.name(), pack.version()))),
            ("about", pack.description().map(str::to_owned)),
            ("digest", Some(pack.digest().into())),
            ("servers", Some(pack.servers().map_or("any that its tenant has".into(), list))),
            ("imports", Some(list(pack.imports()))),
            ("settings", pack.settings_schema().map(Json::to_string)),
        ])?;
        for node in pack.nodes() {
            self.terminal.print("")?;
            self.print_facts([
                ("node", Some(node.name().into())),
                ("about", node.description().map(|text| text.replace('\n', " "))),
                ("input", node.input_schema().map(Json::to_string)),
                ("output", node.output_schema().map(Json::to_string)),
            ])?;
        }
        Ok(Status::Done)
    }

    fn print_facts<const N: usize>(&self, facts: [(&str, Option<String>); N]) -> Result<()> {
        self.terminal.print_table(
            facts.into_iter().filter_map(|(name, value)| Some([format!("{name:8}"), value?])),
        )
    }
}
