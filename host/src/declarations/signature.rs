//! A server's tool, as a script calls it.

use std::collections::BTreeMap;

use super::names::TypeNames;
use super::reader::{Definition, read};
use super::shape::Shape;
use crate::config::{Approval, SafetyTier};
use crate::json::Json;
use crate::scripts::identifier_of;
use crate::tools::ToolDescriptor;

pub(crate) struct ServerTool {
    pub server: Name,
    pub tool: Name,
    pub descriptor: ToolDescriptor,
}

/// A server's or a tool's.
#[derive(Clone)]
pub(crate) struct Name {
    pub exact: String,
    /// What reaches it after a dot, unless that is another's too.
    pub identifier: Option<String>,
}

/// The types of a tool.
pub(super) struct Signature {
    pub arguments: Shape,
    /// `None` if it has no schema.
    pub result: Option<Shape>,
    pub definitions: Vec<Definition>,
}

/// The catalog without its nodes, by server.
pub(crate) fn server_tools(catalog: Vec<ToolDescriptor>) -> Vec<ServerTool> {
    let mut by_server: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for descriptor in catalog {
        if let Some((server_id, name)) = descriptor.server_and_name() {
            by_server.entry(server_id).or_default().push((name, descriptor));
        }
    }
    let servers = names_of(by_server.keys().cloned().collect());
    let mut all = Vec::new();
    for (server, tools) in servers.into_iter().zip(by_server.into_values()) {
        let (names, descriptors): (Vec<_>, Vec<_>) = tools.into_iter().unzip();
        for (tool, descriptor) in names_of(names).into_iter().zip(descriptors) {
            all.push(ServerTool { server: server.clone(), tool, descriptor });
        }
    }
    all
}

fn names_of(exact: Vec<String>) -> Vec<Name> {
    let mut uses: BTreeMap<String, usize> = BTreeMap::new();
    for name in &exact {
        *uses.entry(identifier_of(name)).or_default() += 1;
    }
    let name = |exact: String| {
        let identifier = identifier_of(&exact);
        let is_own = identifier == exact || uses[&identifier] == 1;
        // Not every other character is a letter.
        let is_usable = is_own && identifier.is_ascii() && !identifier.is_empty();
        Name { exact, identifier: is_usable.then_some(identifier) }
    };
    exact.into_iter().map(name).collect()
}

impl Name {
    /// `.get_item`, or `["get-item"]`.
    fn accessor(&self) -> String {
        match &self.identifier {
            Some(identifier) => format!(".{identifier}"),
            None => format!("[{}]", Json::of(&self.exact)),
        }
    }
}

impl ServerTool {
    /// What a script writes to reach it, such as `tools.tracker.get_item`.
    pub(crate) fn path(&self) -> String {
        format!("tools{}{}", self.server.accessor(), self.tool.accessor())
    }

    /// What calling it does, such as `write, needs approval`.
    pub(crate) fn effect(&self) -> String {
        let tier = if self.descriptor.safety_tier == SafetyTier::Write { "write" } else { "read" };
        let approval = match self.descriptor.approval {
            Approval::Always => ", needs approval",
            Approval::Conditional => ", may need approval",
            Approval::Never => "",
        };
        format!("{tier}{approval}")
    }

    /// What its types' names begin with.
    pub(super) fn words(&self) -> String {
        format!("{} {}", self.server.exact, self.tool.exact)
    }

    pub(super) fn signature(&self, names: &mut TypeNames) -> Signature {
        let mut definitions = Vec::new();
        let mut shape_of = |schema: &Option<Json>| {
            schema
                .as_ref()
                .map(|schema| read(&schema.to_value(), &self.words(), names, &mut definitions))
        };
        let arguments =
            shape_of(&self.descriptor.input_schema).filter(|shape| *shape != Shape::Unknown);
        let result = shape_of(&self.descriptor.output_schema);
        Signature { arguments: arguments.unwrap_or_else(Shape::any_object), result, definitions }
    }
}
