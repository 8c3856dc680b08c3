//! Settings that each API words in its own way, and that only some models take.

use agentml_runtime::model::{Api, HttpModel, Model, Offering, Request};
use agentml_runtime::serde_json::{Value, json};

use super::answers::End;
use super::server::{Say, Server, client};
use super::{APIS, request, rules};

agentml_runtime::agentml!("../charts/literals.aml");

async fn agreeable(api: Api) -> Server {
    Server::start(api, (0..4).map(|_| Say::Text("Hi", End::Done))).await
}

fn reasoning(event: &str, level: &'static str) -> Request {
    let mut request = request(event);
    (request.reasoning, request.max_output_tokens) = (Some(level), None);
    request
}

/// The bodies that are sent until `request` is answered.
async fn sent(server: &Server, model: &HttpModel, request: &Request) -> Vec<Value> {
    model.generate(request).await.unwrap();
    server.seen().into_iter().map(|it| it.body).collect()
}

async fn accepted(api: Api, model: &str, request: &Request) -> Value {
    let server = agreeable(api).await;
    sent(&server, &server.client().model(model), request).await.pop().unwrap()
}

#[tokio::test]
async fn reasoning_is_put_in_words_that_the_model_takes() {
    let gemini = "/generationConfig/thinkingConfig";
    let cases = [
        (Api::OpenAiChat, "m", "false", "/reasoning_effort", json!("none")),
        (Api::OpenAiResponses, "m", "high", "/reasoning/effort", json!("high")),
        (Api::OpenAiResponses, "gpt-4o", "high", "/reasoning", Value::Null),
        (Api::Anthropic, "m", "high", "/output_config/effort", json!("high")),
        (Api::Anthropic, "m", "none", "/thinking", json!({"type": "disabled"})),
        (Api::Anthropic, "claude-haiku-4-5", "low", "/thinking/budget_tokens", json!(2048)),
        (Api::Gemini, "m", "low", gemini, json!({"thinkingLevel": "low"})),
        (Api::Gemini, "gemini-2.5-flash", "low", gemini, json!({"thinkingBudget": 2048})),
        (Api::Gemini, "gemini-2.5-flash", "none", gemini, json!({"thinkingBudget": 0})),
        (Api::Ollama, "m", "none", "/think", json!(false)),
        (Api::Ollama, "m", "false", "/think", json!(false)),
        (Api::Ollama, "qwen3", "high", "/think", json!(true)),
    ];
    for (api, model, level, pointer, expected) in cases {
        let body = accepted(api, model, &reasoning("write", level)).await;
        assert_eq!(body.pointer(pointer).unwrap_or_default(), &expected, "{model} {level}");
    }
}

#[tokio::test]
async fn claude_is_not_forced_to_call_a_tool_when_it_is_to_think() {
    let body = accepted(Api::Anthropic, "m", &reasoning("start", "high")).await;
    assert_eq!([&body["thinking"]["type"], &body["tool_choice"]["type"]], ["adaptive", "auto"]);
    let body = accepted(Api::Anthropic, "m", &request("start")).await;
    assert_eq!(body["tool_choice"]["type"], "any");
}

#[tokio::test]
async fn a_refused_setting_is_logged_and_is_left_out_of_that_kind_of_request_alone() {
    let server = agreeable(Api::OpenAiResponses).await;
    let (model, traces) = (server.client().model("gpt-5.1"), crate::traces());
    let temperatures = async |request| {
        let bodies = sent(&server, &model, &request).await;
        bodies.iter().map(|it| it["temperature"].as_f64()).collect::<Vec<_>>()
    };
    assert_eq!(temperatures(reasoning("write", "high")).await, [Some(0.0), None]);
    assert_eq!(temperatures(reasoning("write", "high")).await, [None]);
    assert_eq!(temperatures(request("write")).await, [Some(0.0)]);
    assert_eq!(temperatures(reasoning("write", "none")).await, [Some(0.0)]);
    assert!(traces().contains(r#"another way model="gpt-5.1" setting="temperature""#));
}

#[tokio::test]
async fn the_limit_on_tokens_goes_by_the_name_that_the_server_reads() {
    assert_eq!(accepted(Api::OpenAiChat, "m", &request("write")).await["max_tokens"], 120);
    let behind_a_gateway = accepted(Api::OpenAiChat, "gpt-5.1", &request("write")).await;
    assert_eq!(behind_a_gateway["max_completion_tokens"], 120);
    let direct = HttpModel::new(Api::OpenAiChat).unwrap().body(&request("write")).unwrap();
    assert_eq!((&direct["max_completion_tokens"], direct.get("max_tokens")), (&json!(120), None));
}

#[tokio::test]
async fn claude_has_room_to_think_unless_the_model_is_too_old_for_that() {
    let mut request = request("write");
    request.max_output_tokens = None;
    assert_eq!(accepted(Api::Anthropic, "m", &request).await["max_tokens"], 32_000);
    assert_eq!(accepted(Api::Anthropic, "claude-3-haiku", &request).await["max_tokens"], 4096);
}

#[tokio::test]
async fn one_long_prompt_does_not_shorten_later_replies() {
    let error = json!({"message": "input length and `max_tokens` exceed context limit"});
    let script = [
        Say::json(400, json!({"error": error})),
        Say::Text("Hi", End::Done),
        Say::Text("Hi", End::Done),
    ];
    let (server, mut request) = (Server::start(Api::Anthropic, script).await, request("write"));
    request.max_output_tokens = None;
    assert_eq!(sent(&server, &server.client(), &request).await[1]["max_tokens"], 4096);
    assert_eq!(sent(&server, &server.client(), &request).await[0]["max_tokens"], 32_000);
}

#[tokio::test]
async fn a_refusal_that_quotes_the_request_blames_only_what_it_is_about() {
    let fault = json!({"loc": ["body", "reasoning_effort"], "input": {"temperature": 0}});
    let script = [Say::json(422, json!({"detail": [fault]})), Say::Text("Hi", End::Done)];
    let server = Server::start(Api::OpenAiChat, script).await;
    let second = &sent(&server, &server.client(), &reasoning("write", "high")).await[1];
    assert_eq!((&second["temperature"], second.get("reasoning_effort")), (&json!(0.0), None));
}

#[tokio::test]
async fn ollama_gets_a_wider_context_once_a_prompt_needs_it() {
    let server = agreeable(Api::Ollama).await;
    let sizes = async |model: HttpModel, request| {
        let bodies = sent(&server, &model, request).await;
        bodies.iter().map(|it| it["options"]["num_ctx"].as_u64()).collect::<Vec<_>>()
    };
    let (mut long, short) = (request("write"), request("start"));
    long.prompt = "word ".repeat(5000);
    assert_eq!(sizes(server.client(), &long).await, [None, Some(32_768)]);
    assert_eq!(sizes(server.client(), &short).await, [Some(32_768)]);
    assert_eq!(sizes(server.client().context_window(9000), &long).await, [Some(9000)]);
}

#[tokio::test]
async fn gemini_is_asked_freely_where_a_schema_has_too_many_states() {
    for offering in [Offering::Tools, Offering::ChartSchema] {
        let server = agreeable(Api::Gemini).await;
        let model = server.client().model("gemini-small").offering(offering);
        assert_eq!(sent(&server, &model, &request("start")).await.len(), 2);
    }
}

#[test]
fn a_schema_is_strict_unless_the_api_would_refuse_that() {
    for api in APIS {
        let model = client(api, "http://127.0.0.1:1").offering(Offering::Tools);
        let body = model.body(&request("start")).unwrap();
        assert!(rules::tools(api, &body).iter().all(|tool| tool.is_strict), "{body}");
    }
    let mut machine = literals::Machine::builder("c").start().unwrap();
    let request = crate::model_call(&mut machine).1;
    for api in [Api::OpenAiChat, Api::OpenAiResponses] {
        let body =
            client(api, "http://127.0.0.1:1").offering(Offering::Tools).body(&request).unwrap();
        rules::check(api, &body).unwrap();
        let tools = rules::tools(api, &body);
        let strict: Vec<_> = tools.iter().filter(|it| it.is_strict).map(|it| it.name).collect();
        assert_eq!((tools.len(), strict), (4, vec!["plain"]));
        assert_eq!(tools[3].schema["additionalProperties"], json!({"type": "integer"}));
    }
}

#[tokio::test]
async fn an_enum_that_is_too_long_for_strict_mode_goes_as_a_hint() {
    #[derive(serde::Deserialize)]
    struct Part(String);

    impl schemars::JsonSchema for Part {
        fn schema_name() -> std::borrow::Cow<'static, str> {
            "Part".into()
        }

        fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
            let names = (0..300).map(|number| format!("{number:060}")).chain(["Hi".into()]);
            schemars::json_schema!({"type": "string", "enum": names.collect::<Value>()})
        }
    }
    let server = agreeable(Api::OpenAiChat).await;
    let part: Part = agentml_runtime::extract(&server.client().model("m"), "Hi").await.unwrap();
    assert_eq!((&*part.0, server.seen().len()), ("Hi", 1));
}
