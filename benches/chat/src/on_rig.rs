//! The airline agent on rig.

use std::future::ready;

use rig::AgentBuilder;
use rig::providers::openai::{GPT_4O, OpenAIConfig};
use rig::tool::{DynamicTool, ToolOutput};
use serde_json::Value;

use crate::job::{Job, Results};

/// More model requests than any one message leads to.
const MAX_TURNS: usize = 50;

pub async fn run(job: Job) {
    // rig shares AgentML's build of reqwest, which leaves this choice to the program.
    #[allow(deprecated, reason = "nothing here uses TLS")]
    rustls::crypto::ring::default_provider().install_default().unwrap();

    let results = Results::new(&job, |text| ToolOutput::text(text));
    let tool = |tool: &Value| {
        let [name, description] = ["name", "description"].map(|key| tool[key].as_str().unwrap());
        let (results, parameters) = (results.clone(), tool["parameters"].clone());
        DynamicTool::new(name.try_into().unwrap(), description, parameters, move |_| {
            Box::pin(ready(Ok(results.next())))
        })
    };
    let model = OpenAIConfig::new("none").with_base_url(&job.base_url).client().chat(GPT_4O);
    let agent = AgentBuilder::new(model)
        .preamble(&job.system)
        .default_max_turns(MAX_TURNS)
        .dynamic_tools(job.tools.iter().map(tool).collect())
        .build();
    let converse = async |messages: &[String]| {
        let mut history = Vec::new();
        for text in messages {
            agent.chat(text.as_str(), &mut history).await.unwrap();
        }
    };
    job.run(&results, converse).await;
}
