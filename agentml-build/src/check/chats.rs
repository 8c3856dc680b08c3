//! Chats and their tools fit together, and nothing but the machine sends their events.

use std::collections::HashMap;

use crate::analysis::{Analysis, Privacy};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::{Condition, DocumentId, Form, Service, Site, Tool, ToolCallee};
use crate::resolve::chats::{ResolvedTool, as_arguments};
use crate::resolve::code::term::Kind;
use crate::resolve::schema::SchemaId;
use crate::resolve::{Chart, Purpose};
use crate::source::Text;

pub(super) fn check(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let chart = &analysis.charts[id];
    check_forgeries(chart, report);
    if chart.document.chats.is_empty() {
        return;
    }
    let privacy = Privacy::of(id, analysis);
    let mut by_name: HashMap<_, Vec<usize>> = HashMap::new();
    for (position, (tool, resolved)) in
        chart.document.tools.iter().zip(&chart.chats.tools).enumerate()
    {
        let earlier = by_name.entry(tool.name.as_str()).or_default();
        earlier.iter().for_each(|&first| check_twins(id, [first, position], analysis, report));
        earlier.push(position);
        check_tool(id, tool, resolved, analysis, report);
        check_conditions(id, tool, analysis, report);
        if tool.tell.is_none()
            && chart.events.matched(tool.transition).any(|event| privacy.events[event])
        {
            report
                .error(Code::PrivateData, tool.name.span(), format!("the result of `{}` holds a private value, and the model would be told all of it", tool.name))
                .help(r#"say what it may hear, as in tell="{name: _event.data.name}" or tell="'Done.'""#);
        }
    }
    check_locals(chart, report);
    check_events_as_tools(id, analysis, report);
    check_event_names(chart, report);
}

/// A string or a number passes for true, and so would let every call through.
fn check_conditions(id: DocumentId, tool: &Tool, analysis: &Analysis<'_>, report: &mut Report) {
    let chart = &analysis.charts[id];
    let checks = tool.conditions.iter().filter_map(|condition| match condition {
        Condition::Check { test, .. } => Some((*test, false)),
        Condition::Let { .. } => None,
    });
    let waivers = tool.approvals.iter().flat_map(|own| [own.unless, own.on]).flatten();
    for (test, is_waiver) in checks.chain(waivers.map(|test| (test, true))) {
        let (term, site) = (&chart.code[test].term, chart.document.expressions[test].site);
        let types = analysis.reader(id).describe(term, site).and_then(|value| value.types());
        if matches!(term.kind, Kind::Text(_) | Kind::Template(_))
            || (is_waiver && types.is_some_and(|types| !types.contains("boolean")))
        {
            report
                .error(Code::TypeMismatch, term.span, "this is no condition: nearly any value of it counts as true")
                .help("write a comparison, as in `_args.cents <= 100` or `_event.data.text === 'yes'`");
        }
    }
}

fn check_event_names(chart: &Chart, report: &mut Report) {
    const ENDINGS: [&str; 3] = ["reply", "approval", "voided"];
    let transitions = chart.document.transitions.iter().filter(|own| own.role.is_none());
    for name in transitions.flat_map(|own| &own.events) {
        let Some((id, ending)) = name.as_str().split_once('.') else { continue };
        let is_of_chat = chart.document.chats.iter().any(|chat| chat.id == id);
        if is_of_chat && ending != "*" && !ENDINGS.contains(&ending) {
            report
                .warning(
                    Code::NeverSent,
                    name.span(),
                    format!("the chat `{id}` never raises `{name}`"),
                )
                .help("its events end in `reply`, `approval` and `voided`");
        }
    }
}

fn check_forgeries(chart: &Chart, report: &mut Report) {
    let (document, events) = (&chart.document, &chart.events);
    let own_sends = document.sends.iter().filter(|send| send.may_reach_own_chart());
    for name in document.raises.iter().chain(own_sends.filter_map(|send| send.fixed_event())) {
        if events.all[events.resolve(name.as_str())].purpose == Purpose::Reserved {
            report
                .error(Code::Role, name.span(), format!("only the machine may send `{name}`"))
                .help("to speak in a chat, use <rs:say> or <rs:note>");
        }
    }
}

/// A model has one list of tools, so two of one name must be the same to it, and never on offer together.
fn check_twins(
    id: DocumentId,
    positions: [usize; 2],
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let chart = &analysis.charts[id];
    let [first, second] = positions.map(|position| &chart.document.tools[position]);
    let [one, other] = positions.map(|position| &chart.chats.tools[position]);
    let are_alike = |one: Option<SchemaId>, other: Option<SchemaId>| match (one, other) {
        (Some(one), Some(other)) => analysis.schemas.are_alike(one, other),
        _ => true,
    };
    let (problem, help) = if !are_alike(one.callees[0].result, other.callees[0].result)
        || !are_alike(one.callees[0].arguments, other.callees[0].arguments)
    {
        ("has another schema here", "give it one schema, or another name")
    } else if one.chat != other.chat {
        return;
    } else if analysis.graphs[id].are_coactive(first.state, second.state) {
        ("would be on offer twice at once", "keep it in states that are never active together")
    } else if !are_alike(Some(one.visible), Some(other.visible)) {
        (
            "has other params here, so the model would see other arguments",
            "give it the same params in each place",
        )
    } else {
        return;
    };
    report
        .error(Code::Tool, second.name.span(), format!("`{}` {problem}", second.name))
        .related(first.name.span(), "it also stands here")
        .help(help);
}

fn check_tool(
    id: DocumentId,
    tool: &Tool,
    resolved: &ResolvedTool,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let (document, name) = (&analysis.charts[id].document, &tool.name);
    if tool.description.is_none() && analysis.schemas[resolved.visible].description().is_none() {
        report
            .warning(
                Code::MissingDescription,
                name.span(),
                format!("the model is not told what `{name}` is for"),
            )
            .help("add a <description>");
    }
    if let Service::Chart(child) = tool.callee.invoke.service {
        let data = || analysis.charts[child].document.data.iter().map(|data| data.id.as_str());
        let params = tool.callee.invoke.params.iter().map(|(name, _)| name.as_str());
        for argument in resolved
            .written
            .iter()
            .map(String::as_str)
            .chain(params)
            .filter(|own| data().all(|id| id != *own))
        {
            report
                .error(
                    Code::Tool,
                    name.span(),
                    format!("the chart of `{name}` has no <data> for the argument `{argument}`"),
                )
                .help(format!(r#"add <data id="{argument}"/> to it"#))
                .suggest(argument, data());
        }
    }
    for ((_, callee), signature) in tool.callees().zip(&resolved.callees).skip(1) {
        check_let(callee, signature.arguments, analysis, report);
    }
    let person = resolved.chat.and_then(|chat| document.chats[chat].person.as_ref());
    for approve in &tool.approvals {
        let asks_person =
            approve.by.iter().any(|role| Some(role.as_str()) == person.map(Text::as_str));
        if let Some(on) = approve.on.filter(|_| !asks_person) {
            report
                .error(
                    Code::Tool,
                    document.expressions[on].text.span(),
                    "`on` reads a message, and no one in `by` is the person in this chat",
                )
                .help("leave it out: other roles answer with `ROLE.allow` or `ROLE.deny`");
        }
    }
}

fn check_let(
    callee: &ToolCallee,
    arguments: Option<SchemaId>,
    analysis: &Analysis<'_>,
    report: &mut Report,
) {
    let Service::Host(function) = &callee.invoke.service else { return };
    let tools = analysis.charts.iter().flat_map(|chart| &chart.document.tools);
    let mut named = tools.filter(|tool| tool.name.as_str() == function.as_str());
    if let Some(tool) = named
        .find(|tool| !tool.is_readonly || !matches!(tool.callee.invoke.service, Service::Host(_)))
    {
        report
            .error(Code::Tool, function.span(), format!("a let can only call a host function that reads, and `{function}` is not known as one"))
            .related(tool.name.span(), "this tool has its name")
            .help(r#"if it is one, give that tool readonly="true""#);
    }
    let Some(schema) = arguments.and_then(|id| as_arguments(&analysis.schemas[id].json)) else {
        return;
    };
    let given = || callee.invoke.params.iter().map(|(name, _)| name);
    let known = || {
        schema["properties"].as_object().into_iter().flat_map(|own| own.keys()).map(String::as_str)
    };
    let required =
        schema["required"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
    for missing in required.filter(|name| given().all(|own| own.as_str() != *name)) {
        let mut strangers = given().filter(|own| known().all(|name| name != own.as_str()));
        let place = strangers.next().unwrap_or(function).span();
        report
            .error(Code::Tool, place, format!("`{function}` needs the argument `{missing}`"))
            .help(format!(r#"give this let <param name="{missing}" expr="…"/>"#));
    }
}

/// Nothing changes what a call was judged by, and nothing but `on` has an event to read.
fn check_locals(chart: &Chart, report: &mut Report) {
    let document = &chart.document;
    for (id, (expression, code)) in document.expressions.iter().zip(&chart.code).enumerate() {
        let Some(tool) = expression.tool.map(|tool| &document.tools[tool]) else { continue };
        let is_written = |&variable: &usize| {
            let own = &chart.variables[variable];
            let is_location = matches!(expression.form, Form::Location)
                && code.term.root_variable() == Some(variable);
            own.local.is_some() && (is_location || code.effects.written.contains(&own.name))
        };
        if let Some(variable) = code.term.variables().find(is_written) {
            let message = format!(
                "`{}` cannot be written: it is what the call was judged by",
                chart.variables[variable].name
            );
            report
                .error(Code::InvalidLocation, code.term.span, message)
                .help("copy it to a <data> first");
        }
        if !matches!(expression.site, Site::Tool(_)) {
            continue;
        }
        if tool.approvals.iter().any(|approve| approve.on == Some(id)) {
            let firsts = code
                .term
                .payload_reads()
                .filter_map(|(read, _)| read.payload_path()?.into_iter().next());
            for step in firsts.filter(|step| !matches!(step.key, "text" | "attachments")) {
                report
                    .error(
                        Code::UnknownField,
                        step.span,
                        format!("a message has no field `{}`", step.key),
                    )
                    .help("what the person wrote is `_event.data.text`");
            }
        } else if let Some(term) = code
            .term
            .descendants()
            .find(|term| matches!(term.kind, Kind::Event | Kind::EventName | Kind::Payload))
        {
            report
                .error(Code::WrongEvent, term.span, "there is no `_event` before a call is made")
                .help("the call's arguments are in `_args`");
        }
    }
}

fn check_events_as_tools(id: DocumentId, analysis: &Analysis<'_>, report: &mut Report) {
    let chart = &analysis.charts[id];
    for (position, chat) in chart.document.chats.iter().enumerate() {
        let tools = chart
            .document
            .tools
            .iter()
            .zip(&chart.chats.tools)
            .filter(|(_, own)| own.chat == Some(position));
        let mut names: HashMap<_, _> =
            tools.map(|(tool, _)| (tool.name.to_string(), (None, tool.name.span()))).collect();
        for candidate in analysis.facts[id].decisions[chat.generate].iter().flatten() {
            let event = &chart.events.all[candidate.event];
            let (other, span) =
                *names.entry(event.tool_name()).or_insert((Some(candidate.event), event.span));
            let is_object =
                |&schema: &SchemaId| as_arguments(&analysis.schemas[schema].json).is_some();
            if other != Some(candidate.event) {
                report
                    .error(Code::Tool, event.span, format!("a chat offers this event as the tool `{}`, and has another of that name", event.tool_name()))
                    .related(span, "the other one");
            } else if event.schemas.len() > 1 || !candidate.schemas.iter().all(is_object) {
                report
                    .error(
                        Code::Tool,
                        event.span,
                        format!(
                            "a chat offers `{}` as a tool, so its data must be one kind of object",
                            event.name
                        ),
                    )
                    .help(r#"give it one schema, with "type": "object""#);
            }
        }
    }
}
