//! Turns a list of nodes into the component's `describe` and `invoke`.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bindings::exports::packhost::pack::nodes::NodeError;
use crate::bindings::packhost::pack::context as wit;
use crate::host::Host;
use crate::{Context, Error, Result, schema};

/// Declares the pack. Use it once in a crate whose `crate-type` is `cdylib`.
///
/// ```
/// # use packhost_sdk::{Context, Result, node, pack};
/// # #[node] fn triage(_: &Context, input: u32) -> Result<u32> { Ok(input) }
/// pack! {
///     name: "community.acme.triage",
///     servers: ["tracker", "chat"], // optional: the pack reaches only these
///     nodes: [triage],
/// }
/// ```
///
/// The pack's version and description are those of `Cargo.toml`.
#[macro_export]
macro_rules! pack {
    (
        name: $name:expr,
        $(servers: [$($server:expr),* $(,)?],)?
        nodes: [$($($node:ident)::+),+ $(,)?] $(,)?
    ) => {
        const _: () = {
            use $crate::bindings::exports::packhost::pack::nodes::{Guest, NodeError};

            macro_rules! this_pack {
                () => {
                    $crate::Pack {
                        name: $name,
                        version: env!("CARGO_PKG_VERSION"),
                        description: env!("CARGO_PKG_DESCRIPTION"),
                        servers: None $(.or(Some(&[$($server),*] as &[&str])))?,
                        nodes: vec![$($crate::Node::new(
                            $($node)::+::NAME,
                            $($node)::+::DESCRIPTION,
                            $($node)::+,
                        )),+],
                    }
                };
            }

            struct ThisPack;

            impl Guest for ThisPack {
                fn describe() -> String {
                    this_pack!().describe()
                }

                fn invoke(node: String, input: String) -> ::core::result::Result<String, NodeError> {
                    this_pack!().invoke(&node, &input)
                }
            }

            #[cfg(target_arch = "wasm32")]
            $crate::bindings::export!(ThisPack with_types_in $crate::bindings);

            // Keeps the nodes in use, and so type-checked, in a native build.
            const _: fn() -> String = ThisPack::describe;
        };
    };
}

type Run<S> = Box<dyn Fn(&Context<S>, &str) -> Result<String>>;

/// One node, with its types erased.
pub struct Node<S> {
    name: &'static str,
    description: &'static str,
    schemas: fn() -> [Value; 2],
    run: Run<S>,
}

impl<S> Node<S> {
    /// Wraps a node's function.
    pub fn new<I, O, E>(
        name: &'static str,
        description: &'static str,
        function: impl Fn(&Context<S>, I) -> Result<O, E> + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema,
        O: Serialize + JsonSchema,
        E: Into<Error>,
    {
        let run = move |context: &Context<S>, input: &str| {
            let output = function(context, decode("input", input)?).map_err(Into::into)?;
            Ok(serde_json::to_string(&output)?)
        };
        let schemas = || [schema::accepted::<I>(), schema::produced::<O>()];
        Self { name, description, schemas, run: Box::new(run) }
    }
}

/// What `pack!` declares.
pub struct Pack<S> {
    /// The pack's name.
    pub name: &'static str,
    /// Its version.
    pub version: &'static str,
    /// What it is for; may be empty.
    pub description: &'static str,
    /// The only servers that it reaches.
    pub servers: Option<&'static [&'static str]>,
    /// Its nodes.
    pub nodes: Vec<Node<S>>,
}

impl<S: DeserializeOwned + JsonSchema> Pack<S> {
    /// The component's `describe`.
    pub fn describe(&self) -> String {
        report_panics();
        let nodes = self.nodes.iter().map(|node| {
            let [input, output] = (node.schemas)();
            let entry = json!({ "name": node.name, "inputSchema": input, "outputSchema": output });
            described(entry, node.description)
        });
        let mut pack = json!({
            "name": self.name,
            "version": self.version,
            "settingsSchema": schema::accepted::<S>(),
            "nodes": nodes.collect::<Vec<_>>(),
        });
        if let Some(servers) = self.servers {
            pack["servers"] = servers.into();
        }
        described(pack, self.description).to_string()
    }

    /// The component's `invoke`.
    pub fn invoke(&self, name: &str, input: &str) -> Result<String, NodeError> {
        report_panics();
        let node = self.nodes.iter().find(|node| node.name == name);
        let node = node.ok_or_else(|| Error::new("not_found", format!("no node `{name}`")))?;
        let context = Context::new(Host::default(), decode("settings", &wit::settings())?);
        Ok((node.run)(&context, input)?)
    }
}

fn described(mut entry: Value, description: &str) -> Value {
    if !description.is_empty() {
        entry["description"] = description.into();
    }
    entry
}

/// Decodes a node's input or settings, which `what` names in the error.
pub(crate) fn decode<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    crate::decode::from_str(text)
        .map_err(|why| Error::new("validation_error", format!("invalid {what}: {why}")))
}

/// A panic ends in a bare trap, so its message and place go to the log first.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| wit::log(wit::Level::Error, &panic.to_string())));
}
