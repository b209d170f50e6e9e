//! What an agent reads to make one call among some hundreds of real tools.

use packhost_tests::{Project, Serving, in_repository, node};
use serde_json::{Value, json};

use crate::Bench;

/// Each server's id, its program, and the variables without which it lists no tools.
const SERVERS: [(&str, &str, &str); 6] = [
    ("github", "mcp-server-github", ""),
    ("gitlab", "mcp-gitlab", "GITLAB_PERSONAL_ACCESS_TOKEN = 'none', GITLAB_TOOLSETS = 'all'"),
    ("kubernetes", "mcp-server-kubernetes", ""),
    ("memory", "mcp-server-memory", ""),
    ("notion", "notion-mcp-server", ""),
    ("playwright", "playwright-mcp", ""),
];

/// What a model might search for, and the tool that it needs.
const NEEDS: [(&str, &str); 10] = [
    ("create github issue", "github.create_issue"),
    ("merge a pull request", "github.merge_pull_request"),
    ("list gitlab pipelines", "gitlab.list_pipelines"),
    ("retry failed pipeline job", "gitlab.retry_pipeline_job"),
    ("pod logs", "kubernetes.kubectl_logs"),
    ("scale a deployment", "kubernetes.kubectl_scale"),
    ("add observations to entity", "memory.add_observations"),
    ("create notion page", "notion.API-post-page"),
    ("take a screenshot", "playwright.browser_take_screenshot"),
    ("click a button in the browser", "playwright.browser_click"),
];

pub async fn code_mode(_: &Bench) {
    let table = |(id, program, env): (&str, &str, &str)| {
        // They are only asked for their listings, so they are given no network.
        let args = json!([
            "--map-root-user",
            "--net",
            node(),
            in_repository(&format!(".tools/bench/node_modules/.bin/{program}"))
        ]);
        format!("servers.{id} = {{ command = 'unshare', args = {args}, env = {{ {env} }} }}\n")
    };
    let project = Project::new(format!("listen = '127.0.0.1:0'\n{}", SERVERS.map(table).concat()));
    let catalog = project.json(&["tools"]);
    let as_listed = |tool: &Value| json!({ "name": tool["toolId"], "description": tool["description"], "inputSchema": tool["inputSchema"] });
    let listed: Vec<_> = catalog.as_array().unwrap().iter().map(as_listed).collect();

    let host = Serving::start(&project);
    let ask = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        host.send(&host.key, "POST /mcp/agent", request.to_string()).is(200).json()["result"].take()
    };
    let read = |name: &str, arguments: Value| {
        let result = ask("tools/call", json!({ "name": name, "arguments": arguments }));
        assert_ne!(result["isError"], true, "{result}");
        result["content"][0]["text"].as_str().unwrap().to_owned()
    };
    let own_listing = ask("tools/list", json!({}))["tools"].to_string().len();
    let report = read("execute", json!({ "code": "null" })).len();
    println!(
        "\nAn agent among {} real tools, which take {} bytes to list",
        listed.len(),
        json!(listed).to_string().len()
    );
    println!(
        "  its own four tools: {own_listing} bytes; a run's report, without its output: {report} bytes"
    );
    let mut totals = Vec::new();
    for (query, tool) in NEEDS {
        let found = read("search", json!({ "query": query }));
        let described = read("describe", json!({ "tools": [tool] })).len();
        let rank = found.lines().position(|line| line.starts_with(&format!("{tool} ")));
        let rank = rank.map_or("not found".into(), |place| format!("rank {}", place + 1));
        println!("  {query:32}{rank:>10}, search {:>5}, describe {described:>5}", found.len());
        totals.push(own_listing + found.len() + described + report);
    }
    println!(
        "  in all for one call: {} bytes on average, {} at most",
        totals.iter().sum::<usize>() / totals.len(),
        totals.iter().max().unwrap()
    );
}
