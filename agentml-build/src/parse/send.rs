//! `<send>` and `<cancel>`.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Builder;
use super::attributes::Attributes;
use super::declaration::HTTP;
use super::syntax::{ActionKind, Either, ElementCall, ExprId, Form, Hole, Payload, Send, Written};
use super::xml::Element;
use crate::diagnostic::Code;
use crate::source::Text;

const OWN_PROCESSOR: [&str; 4] = [
    "http://www.w3.org/TR/scxml/#SCXMLEventProcessor",
    "scxml",
    "agentml",
    "github.com/agentflare-ai/agentml/ioprocessor/scxml",
];

const BASIC_HTTP: [&str; 2] = ["http://www.w3.org/TR/scxml/#BasicHTTPEventProcessor", "basichttp"];
const JSON_HTTP: [&str; 2] = ["http", "github.com/agentflare-ai/agentml/ioprocessor/http"];

impl Builder<'_, '_> {
    pub(super) fn send(&mut self, element: &Element) -> Option<ActionKind> {
        let kind = element
            .attributes
            .iter()
            .find(|it| it.name.written.as_str() == "type")
            .map(|it| it.value.as_str().trim());
        if let Some(kind) =
            kind.filter(|kind| BASIC_HTTP.contains(kind) || JSON_HTTP.contains(kind))
        {
            return self.http_send(element, BASIC_HTTP.contains(&kind)).map(ActionKind::Call);
        }
        let send = self.element(element, |this, attributes| {
            let event = this.either(attributes, "event");
            let target = this.either(attributes, "target");
            let processor =
                this.either(attributes, "type").and_then(|processor| this.processor(processor));
            let delay = match this.either(attributes, "delay") {
                Some(Either::Fixed(text)) => Either::Fixed(this.delay(&text)),
                Some(Either::Computed(expr)) => Either::Computed(expr),
                None => Either::Fixed(Duration::ZERO),
            };
            let (id, id_location) = this.id_or_location(attributes);
            let payload = this.payload(element, attributes.optional("namelist"));
            let event = match event {
                Some(Either::Fixed(name)) => Either::Fixed(this.id(&name)?),
                Some(computed) => computed,
                None => {
                    attributes.missing("`event` or `eventexpr`", this.report());
                    return None;
                }
            };
            Some(Send { event, target, processor, delay, id, id_location, payload })
        })?;
        self.document.sends.push(send);
        Some(ActionKind::Send(self.document.sends.len() - 1))
    }

    /// A call of the built-in namespace `http`.
    fn http_send(&mut self, element: &Element, is_basic: bool) -> Option<usize> {
        let (mut values, mut holes) = (json!({"basic": is_basic}), Vec::new());
        let mut hole = |name: &str, value| {
            holes.push(Hole {
                pointer: format!("/attributes/{name}"),
                value,
                untrusted: None,
                is_shown: false,
            });
            Json::Null
        };
        self.element(element, |this, attributes| {
            attributes.optional("type");
            let (event, target) =
                (this.either(attributes, "event"), this.either(attributes, "target"));
            match &target {
                None => drop(this.report().doomed(
                    Code::InvalidSend,
                    element.name.span(),
                    "a <send> over HTTP needs a `target`",
                )),
                Some(Either::Fixed(url))
                    if !["http://", "https://"].iter().any(|it| url.as_str().starts_with(it)) =>
                {
                    this.report().doomed(
                        Code::InvalidSend,
                        url.span(),
                        format!("`{url}` is not an HTTP URL"),
                    );
                }
                Some(target) => values["is_fixed"] = matches!(target, Either::Fixed(_)).into(),
            }
            if event.is_none() && !is_basic {
                attributes.missing("`event` or `eventexpr`", this.report());
            }
            for name in ["delay", "delayexpr", "idlocation"] {
                if let Some(value) = attributes.optional(name) {
                    this.report()
                        .error(
                            Code::Unsupported,
                            value.span(),
                            format!("a <send> over HTTP cannot have `{name}`"),
                        )
                        .help(
                            "delay an event of the chart's own, and send this when that is taken",
                        );
                }
            }
            attributes.optional("id");
            for (name, either) in [("event", event), ("target", target)] {
                values[name] = match either {
                    Some(Either::Fixed(text)) => text.as_str().into(),
                    Some(Either::Computed(value)) => hole(name, value),
                    None => Json::Null,
                };
            }
            match this.payload(element, attributes.optional("namelist")) {
                Some(Payload::Content(value)) => values["content"] = hole("content", value),
                Some(Payload::Params(params)) => {
                    let params = params.iter().enumerate();
                    values["params"] = params
                        .map(|(at, (name, value))| {
                            json!([name.as_str(), hole(&format!("params/{at}/1"), *value)])
                        })
                        .collect();
                }
                None => {}
            }
        });
        self.push_call(ElementCall {
            span: element.name.span(),
            site: self.site,
            namespace: HTTP.into(),
            skeleton: json!({"name": "send", "attributes": values}),
            holes,
            location: None,
            private: false,
            is_trusted: false,
            result: None,
            events: Vec::new(),
            is_communication: true,
        })
    }

    pub(super) fn cancel(&mut self, element: &Element) -> Option<ActionKind> {
        self.empty_element(element, |this, attributes| {
            let id = this.either(attributes, "sendid");
            if id.is_none() {
                attributes.missing("`sendid` or `sendidexpr`", this.report());
            }
            if let Some(Either::Fixed(id)) = &id {
                this.document.cancels.push(id.clone());
            }
            id.map(ActionKind::Cancel)
        })
    }

    /// The attribute `name`, or its twin that ends in `expr`.
    pub(super) fn either(&mut self, attributes: &mut Attributes<'_>, name: &str) -> Option<Either> {
        match attributes.one_of(name, &format!("{name}expr"), self.report()) {
            (Some(fixed), _) => Some(Either::Fixed(fixed.trimmed())),
            (None, computed) => Some(Either::Computed(self.value(computed?))),
        }
    }

    pub(super) fn id_or_location(
        &mut self,
        attributes: &mut Attributes<'_>,
    ) -> (Option<Text>, Option<ExprId>) {
        let (id, location) = attributes.one_of("id", "idlocation", self.report());
        (
            id.and_then(|id| self.id(id)),
            location.map(|location| self.write(location, Form::Location, Written::Id)),
        )
    }

    /// What is left to check of a `type` at run time.
    fn processor(&mut self, processor: Either) -> Option<ExprId> {
        let name = match processor {
            Either::Computed(expr) => return Some(expr),
            Either::Fixed(name) if OWN_PROCESSOR.contains(&name.as_str()) => return None,
            Either::Fixed(name) => name,
        };
        if name.as_str().ends_with("websocket") {
            self.report().error(
                Code::Unsupported,
                name.span(),
                format!("sending by `{name}` is not supported"),
            );
        } else {
            self.report().doomed(
                Code::InvalidSend,
                name.span(),
                format!("`{name}` is not a type of <send>"),
            );
        }
        Some(self.expression(&name, Form::Constant(name.as_str().into())))
    }

    pub(super) fn delay(&mut self, text: &Text) -> Duration {
        let digits = text.as_str().trim_end_matches(char::is_alphabetic);
        let unit = match &text.as_str()[digits.len()..] {
            "ms" => 0.001,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86400.0,
            _ => f64::NAN,
        };
        digits
            .parse()
            .ok()
            .and_then(|count: f64| Duration::try_from_secs_f64(count * unit).ok())
            .unwrap_or_else(|| {
                self.report()
                    .error(Code::InvalidAttribute, text.span(), format!("`{text}` is not a delay"))
                    .help("write a number and one of `ms`, `s`, `m`, `h` and `d`, such as `1.5s`");
                Duration::ZERO
            })
    }
}
