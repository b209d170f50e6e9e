//! [`Engines`].

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use crate::error::Result;
use crate::sandbox::{Program, Sandbox};
use crate::scripts::Engine;
use crate::sync::lock;

/// Compiles each engine once, for all the scripts that run on it.
#[derive(Default)]
pub(super) struct Engines(Mutex<HashMap<String, Arc<OnceCell<Program>>>>);

impl Engines {
    /// An engine is packhost's own code, whoever's script it runs, so it is compiled in this process.
    pub(super) async fn program(
        &self,
        sandbox: Arc<Sandbox>,
        engine: Arc<Engine>,
    ) -> Result<Program> {
        let compiled = lock(&self.0).entry(engine.digest.clone()).or_default().clone();
        if let Some(program) = compiled.get() {
            return Ok(program.clone());
        }
        // In a task, so that callers who give up do not each start another compile.
        let compile = async move {
            let load = || sandbox.load(engine.bytes.clone(), engine.digest.clone(), None);
            compiled.get_or_try_init(load).await.cloned()
        };
        tokio::spawn(compile).await?
    }
}
