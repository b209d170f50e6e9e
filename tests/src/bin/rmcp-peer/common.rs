//! The tools that the peers on every SDK offer alike.

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{ReadResourceRequestParams, ReadResourceResponse, ServerConfig};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, schemars, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

#[derive(Clone)]
pub struct Common;

#[derive(Deserialize, schemars::JsonSchema)]
struct Echo {
    text: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Terms {
    a: i64,
    b: i64,
}

#[derive(Serialize, schemars::JsonSchema)]
struct Sum {
    sum: i64,
}

#[tool_router]
impl Common {
    #[tool(description = "Returns its text")]
    fn echo(&self, Parameters(echo): Parameters<Echo>) -> String {
        echo.text
    }

    #[tool(description = "Fails")]
    fn fail(&self) -> Result<String, String> {
        Err("it failed".into())
    }

    #[tool(description = "Adds two numbers")]
    fn add(&self, Parameters(terms): Parameters<Terms>) -> Json<Sum> {
        Json(Sum { sum: terms.a.saturating_add(terms.b) })
    }
}

#[tool_handler]
impl ServerHandler for Common {
    fn get_info(&self) -> ServerConfig {
        crate::introduction("rust")
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        crate::only_resource(&request.uri, "peer://greeting", "hello")
    }
}
