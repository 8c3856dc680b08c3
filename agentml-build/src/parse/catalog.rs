//! `<rs:tools src>`: a file that describes tools, as OpenAI's `tools` or as MCP's `tools/list`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Builder;
use super::syntax::{Condition, LetValue, Service, ToolCallee};
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::Text;

const FORMS: &str = r#"write a list of tools, or {"tools": [...]}, each with `name` and `inputSchema` or `parameters`"#;

/// What a file says of one tool. Its schemas are parts of the file's text, so that `#` in each means itself.
#[derive(Clone)]
pub(super) struct Described {
    name: Text,
    description: Option<String>,
    schema: Option<Text>,
    result: Option<Text>,
}

/// The list, or what holds it: the result of `tools/list`, or the whole response.
#[derive(Deserialize)]
struct Holder<'a> {
    #[serde(borrow)]
    tools: Option<Vec<Entry<'a>>>,
    result: Option<Box<Holder<'a>>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    name: Option<&'a RawValue>,
    description: Option<String>,
    #[serde(alias = "inputSchema", alias = "input_schema")]
    parameters: Option<&'a RawValue>,
    #[serde(rename = "outputSchema", alias = "output_schema")]
    output: Option<&'a RawValue>,
    /// OpenAI's Chat API has all the rest in here.
    function: Option<Box<Entry<'a>>>,
}

fn entries(text: &str) -> serde_json::Result<Option<Vec<Entry<'_>>>> {
    if text.trim_start().starts_with('[') {
        return serde_json::from_str(text);
    }
    let Holder { tools, result } = serde_json::from_str(text)?;
    Ok(tools.or(result.and_then(|result| result.tools)))
}

impl Builder<'_, '_> {
    pub(super) fn catalog(&mut self, element: &Element) {
        let file = self.element(element, |this, attributes| {
            let src = attributes.required("src", this.report())?;
            Some((src.span(), this.file_content(element, src)))
        });
        // Which tools an unreadable file has is not known, so none is blamed for not being in it.
        let Some((src, Some(text))) = file else { return self.has_lost_catalog = true };
        let (place, problem) = match entries(text.as_str()) {
            Ok(Some(entries)) => {
                return entries.into_iter().for_each(|entry| self.add_described(entry, &text));
            }
            Ok(None) => (src, "this file has no `tools`".to_owned()),
            Err(error) => {
                let file = text.span().file;
                let offset = self.loader.sources[file]
                    .offset(error.line(), error.column().saturating_sub(1));
                let reason = error.to_string();
                let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
                (
                    crate::source::Span::new(file, offset..offset),
                    format!("this is not a list of tools in JSON: {reason}"),
                )
            }
        };
        self.has_lost_catalog = true;
        self.report().error(Code::Tool, place, problem).help(FORMS);
    }

    fn add_described(&mut self, entry: Entry<'_>, text: &Text) {
        let Entry { name, description, parameters, output, .. } = match entry.function {
            Some(function) => *function,
            None => entry,
        };
        // A provider's built-in tool has no name, and no chart can call it.
        let Some(name) = name.map(|name| text.part(name.get().trim_matches('"'))) else { return };
        if let Some(first) = self.catalog.iter().find(|own| own.name.as_str() == name.as_str()) {
            let first = first.name.span();
            self.report()
                .error(
                    Code::DuplicateId,
                    name.span(),
                    format!("the tool `{name}` is described twice"),
                )
                .related(first, "first described here");
        }
        let [schema, result] = [parameters, output].map(|raw| raw.map(|raw| text.part(raw.get())));
        self.document.described.push((name.clone(), description.clone()));
        self.catalog.push(Described { name, description, schema, result });
    }

    /// Gives each tool and each let what it has left out, from another of its name or else from a file.
    pub(super) fn complete_tools(&mut self) {
        let mut tools = std::mem::take(&mut self.document.tools);
        let mut known: indexmap::IndexMap<String, Vec<Described>> = Default::default();
        let own = tools.iter().map(|tool| Described {
            name: tool.name.clone(),
            description: tool.description.clone(),
            schema: tool.callee.schema.clone(),
            result: tool.callee.result.clone(),
        });
        for described in own.chain(self.catalog.iter().cloned()) {
            known.entry(described.name.to_string()).or_default().push(described);
        }
        let complete = |name: &Text, callee: &mut ToolCallee| {
            let all = known.get(name.as_str()).map_or(&[][..], Vec::as_slice);
            callee.schema =
                callee.schema.take().or_else(|| all.iter().find_map(|own| own.schema.clone()));
            callee.result =
                callee.result.take().or_else(|| all.iter().find_map(|own| own.result.clone()));
            all.iter().find_map(|own| own.description.clone())
        };
        let mut is_trusted = std::collections::HashMap::new();
        for tool in &tools {
            *is_trusted.entry(tool.name.to_string()).or_insert(true) &=
                tool.callee.invoke.is_trusted;
        }
        for tool in &mut tools {
            let description = complete(&tool.name, &mut tool.callee);
            tool.description = tool.description.take().or(description);
            self.document.transitions[tool.transition].schema.clone_from(&tool.callee.result);
            let is_listed = self.catalog.iter().any(|own| own.name.as_str() == tool.name.as_str());
            let is_blank = tool.description.is_none() && tool.callee.schema.is_none();
            if is_blank && !is_listed && !self.catalog.is_empty() && !self.has_lost_catalog {
                let names: Vec<_> = self.catalog.iter().map(|own| own.name.to_string()).collect();
                self.report()
                    .error(
                        Code::Tool,
                        tool.name.span(),
                        format!("no <rs:tools> describes `{}`", tool.name),
                    )
                    .help("add it to that file, or give it a `schema` and a <description> here")
                    .suggest(tool.name.as_str(), names.iter().map(String::as_str));
            }
            for condition in &mut tool.conditions {
                if let Condition::Let { value: LetValue::Fetched(callee), .. } = condition
                    && let Service::Host(name) = &callee.invoke.service
                {
                    callee.invoke.is_trusted |= is_trusted.get(name.as_str()) == Some(&true);
                    complete(&name.clone(), callee);
                }
            }
        }
        self.document.tools = tools;
    }
}
