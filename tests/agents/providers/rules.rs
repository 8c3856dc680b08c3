//! What each API answers with 400, from its documentation and not from our client.

use agentml_runtime::model::Api;
use agentml_runtime::serde_json::Value;

pub(super) struct Tool<'a> {
    pub(super) name: &'a str,
    pub(super) description: &'a str,
    pub(super) schema: &'a Value,
    pub(super) is_strict: bool,
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn tools(api: Api, body: &Value) -> Vec<Tool<'_>> {
    let (list, schema) = match api {
        Api::Gemini => (&body["tools"][0]["functionDeclarations"], "parametersJsonSchema"),
        Api::Anthropic => (&body["tools"], "input_schema"),
        _ => (&body["tools"], "parameters"),
    };
    let functions = items(list).map(|tool| tool.get("function").unwrap_or(tool));
    let tools = functions.map(|it| Tool {
        name: it["name"].as_str().unwrap(),
        description: it["description"].as_str().unwrap(),
        schema: &it[schema],
        is_strict: it["strict"] == true || matches!(api, Api::Gemini | Api::Ollama),
    });
    tools.collect()
}

pub(super) fn format(api: Api, body: &Value) -> Option<&Value> {
    body.pointer(match api {
        Api::OpenAiChat => "/response_format/json_schema/schema",
        Api::OpenAiResponses => "/text/format/schema",
        Api::Anthropic => "/output_config/format/schema",
        Api::Gemini => "/generationConfig/responseJsonSchema",
        _ => "/format",
    })
}

pub(super) fn turns(body: &Value) -> &[Value] {
    ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array()).unwrap()
}

pub(super) fn check(api: Api, body: &Value) -> Result<(), String> {
    let tools = tools(api, body);
    for (position, Tool { name, schema, is_strict, .. }) in tools.iter().enumerate() {
        let is_legal = (1..=64).contains(&name.len())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
            && (api != Api::Gemini || !name.starts_with(|it: char| it.is_ascii_digit()));
        require(is_legal, format!("illegal tool name {name}"))?;
        require(
            tools[..position].iter().all(|it| it.name != *name),
            format!("two tools are {name}"),
        )?;
        require(schema["type"] == "object", format!("the root of {name} is no object"))?;
        // Ollama holds a model to no tool's schema, and so takes any.
        if *is_strict && api != Api::Ollama {
            check_schema(api, schema)?;
        }
    }
    let flags = ["/response_format/json_schema/strict", "/text/format/strict"];
    let is_hint = flags.iter().any(|flag| body.pointer(flag).is_some_and(|it| it == false));
    if let Some(schema) = format(api, body).filter(|_| !is_hint) {
        require(api == Api::Ollama || schema["type"] == "object", "the root is no object")?;
        check_schema(api, schema)?;
    }
    require(api != Api::Anthropic || body["max_tokens"].is_u64(), "max_tokens is required")?;
    require(api != Api::Ollama || body["stream"].is_boolean(), "Ollama streams by default")?;
    check_reasoning(api, body)?;
    check_signature(api, turns(body))?;
    super::order::check(api, turns(body))
}

fn check_reasoning(api: Api, body: &Value) -> Result<(), String> {
    let level = body["think"].as_str().unwrap_or("low");
    require(["low", "medium", "high", "max"].contains(&level), "invalid think value")?;
    let thinking = &body["thinking"];
    if api != Api::Anthropic || thinking.is_null() || thinking["type"] == "disabled" {
        return Ok(());
    }
    require(body.get("temperature").is_none(), "`temperature` may only be 1 with thinking")?;
    let Some(budget) = thinking["budget_tokens"].as_u64() else { return Ok(()) };
    let is_forced = matches!(body["tool_choice"]["type"].as_str(), Some("any" | "tool"));
    require(!is_forced, "Thinking may not be enabled when tool_choice forces tool use.")?;
    let room = 1024..body["max_tokens"].as_u64().unwrap();
    require(room.contains(&budget), "`max_tokens` must be greater than `thinking.budget_tokens`")
}

fn check_schema(api: Api, schema: &Value) -> Result<(), String> {
    let own = match api {
        Api::Anthropic => "const pattern minItems",
        Api::Gemini => "minimum maximum minItems maxItems oneOf",
        _ => {
            "const pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"
        }
    };
    let shared = "type description properties required additionalProperties items anyOf enum format $ref $defs";
    for keyword in schema.as_object().unwrap().keys() {
        let is_known = own.split(' ').chain(shared.split(' ')).any(|it| it == keyword);
        require(is_known, format!("unsupported keyword {keyword}"))?;
    }
    let values = || items(&schema["enum"]).filter_map(Value::as_str);
    if api == Api::Anthropic && schema["type"].is_array() {
        require(schema.get("enum").is_none(), "Enum value does not match declared type")?;
    }
    if matches!(api, Api::OpenAiChat | Api::OpenAiResponses) {
        require(!values().any(|it| it.contains(['"', '\n'])), "not allowed in string literals")?;
        let length: usize = values().map(str::len).sum();
        require(values().count() <= 250 || length <= 15_000, "the enum is too long")?;
    }
    let properties = schema["properties"].as_object();
    if schema["type"] == "object" && api != Api::Gemini {
        require(schema["additionalProperties"] == false, "an object is open")?;
        let is_whole = items(&schema["required"]).count() == properties.map_or(0, |it| it.len());
        require(is_whole || api == Api::Anthropic, "a property is not required")?;
    }
    let named =
        properties.into_iter().chain(schema["$defs"].as_object()).flat_map(|it| it.values());
    let mut inner = named.chain(items(&schema["anyOf"])).chain(schema.get("items"));
    inner.try_for_each(|inner| check_schema(api, inner))
}

/// A call that is sent back comes with the reasoning that the server gave it.
fn check_signature(api: Api, turns: &[Value]) -> Result<(), String> {
    let has = |turn: &Value, words: &str| turn.to_string().contains(words);
    let is_signed = |turn: &Value| has(turn, super::answers::SIGNATURE);
    match api {
        // An item's own id binds it to its reasoning.
        Api::OpenAiResponses => {
            let is_bound = turns.iter().any(|turn| turn["id"] == "fc");
            require(!is_bound || turns.iter().any(is_signed), "the reasoning was dropped")
        }
        Api::Gemini => turns.iter().filter(|turn| has(turn, "functionCall")).try_for_each(|turn| {
            require(
                is_signed(turn) || has(turn, "skip_thought_signature_validator"),
                "a call has no signature",
            )
        }),
        Api::OpenAiChat => Ok(()),
        // A summary changes what the reasoning was bound to.
        _ if has(&turns[0], "turns-summary")
            || turns.get(1).is_some_and(|it| has(it, "turns-summary")) =>
        {
            Ok(())
        }
        _ => {
            let mut calling =
                turns.iter().filter(|turn| has(turn, "\"tool_use\"") || has(turn, "tool_calls"));
            require(calling.all(is_signed), "the reasoning was dropped")
        }
    }
}

pub(super) fn require(holds: bool, fault: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}
