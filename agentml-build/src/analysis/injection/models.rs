//! What each model can have been shown, and so which of the things that it writes are untrusted.

use super::{ChatId, Clearing, Injection, Source, Tainted, then};
use crate::analysis::Analysis;
use crate::analysis::certain::Certain;
use crate::analysis::hazards::{self, Hazard, Lines, Point};
use crate::analysis::values::{Place, Values};
use crate::parse::event_names::{has_prefix, is_error};
use crate::parse::syntax::{Condition, DocumentId, Generate, Piece, Tool, ToolCallee};
use crate::resolve::{EventId, Purpose};

const READS: &str = "the model reads it";

impl Tainted {
    /// How what the model is told of a tool's result can be untrusted.
    pub(crate) fn in_result(
        &self,
        id: DocumentId,
        tool: &Tool,
        analysis: &Analysis<'_>,
    ) -> Option<Lines> {
        match tool.tell {
            Some(tell) => self.flow_into(id, tell, analysis),
            None => (analysis.charts[id].events.matched(tool.transition))
                .find_map(|event| self.flow_to(Place::Payload(id, event), analysis)),
        }
    }

    /// The same for all that it can be told of a call.
    fn in_outcome(&self, id: DocumentId, tool: &Tool, analysis: &Analysis<'_>) -> Option<Lines> {
        let in_reason = |condition: &Condition| match condition {
            Condition::Check { reason, .. } => self.flow_into_text(id, reason, analysis),
            Condition::Let { .. } => None,
        };
        let in_error = || {
            let (_, callee) = tool.callees().find(|(_, own)| own.has_untrusted_errors())?;
            Some(vec![(callee.invoke.span, "an error of this call is untrusted".to_owned())])
        };
        self.in_result(id, tool, analysis)
            .or_else(|| tool.conditions.iter().find_map(in_reason))
            .or_else(in_error)
    }

    /// The same for the request of a `generate`, with its `rs:reason` texts aside.
    fn in_request(
        &self,
        id: DocumentId,
        generate: &Generate,
        analysis: &Analysis<'_>,
    ) -> Option<Lines> {
        let chart = &analysis.charts[id];
        let mut pieces = generate.prompt.iter().flat_map(Piece::shown);
        let own = |text: &str| Some(vec![(generate.span, text.to_owned())]);
        if pieces.any(|piece| matches!(piece, Piece::Fetch(_))) {
            return own("what `{{fetch}}` gives is untrusted");
        } else if generate.attach.is_some() {
            return own("attachments are untrusted");
        }
        let in_snapshot = || match &generate.shows {
            Some(shows) => shows.iter().find_map(|&own| self.flow_into(id, own, analysis)),
            None => (0..chart.variables.len())
                .filter(|&own| !chart.variables[own].is_script_global)
                .map(|own| Place::Variable(id, own))
                .filter(|&place| !analysis.private.reaches(place))
                .find_map(|place| self.flow_to(place, analysis)),
        };
        self.flow_into_text(id, &generate.prompt, analysis)
            .or_else(in_snapshot)
            // A snapshot names the events that are queued.
            .or_else(|| self.flow_to(Place::Heading, analysis))
    }
}

impl ToolCallee {
    /// A child's error can quote anything that the child has held.
    pub(crate) fn has_untrusted_errors(&self) -> bool {
        !self.invoke.is_trusted
    }
}

impl Injection {
    /// What the models of one chart write that is untrusted, by the sources so far.
    pub(super) fn follow_models<'a>(
        &mut self,
        id: DocumentId,
        analysis: &'a Analysis<'a>,
        certain: &Certain<'a>,
    ) -> Vec<(Place, Source)> {
        let (chart, mut found) = (&analysis.charts[id], Vec::new());
        for (position, generate) in chart.document.generates.iter().enumerate() {
            let candidates = || analysis.facts[id].decisions[position].iter().flatten();
            if let Some(chat) = generate.chat {
                self.follow_chat((id, chat), analysis, certain, &mut found);
                continue;
            }
            let in_reason = || {
                let mut reasons = candidates()
                    .filter_map(|own| chart.document.transitions[own.transition].reason.as_ref());
                reasons.find_map(|reason| self.tainted.flow_into_text(id, reason, analysis))
            };
            let Some(why) = self.tainted.in_request(id, generate, analysis).or_else(in_reason)
            else {
                continue;
            };
            let why =
                then(why, generate.span, "a model reads it, so all that it writes is untrusted");
            let content = generate.location.and_then(|own| Values::filled_by(id, chart, own));
            found.extend(content.map(|place| (place, Source { why: why.clone(), author: None })));
            self.add_failures(id, None, &why, analysis);
            for candidate in candidates() {
                self.add_choice((id, candidate.event), &why, None, analysis, &mut found);
            }
        }
        found
    }

    /// A hostile model can make its request fail, and in a `chat` a call fail or wait for approval.
    fn add_failures(
        &mut self,
        id: DocumentId,
        chat: Option<&str>,
        why: &Lines,
        analysis: &Analysis<'_>,
    ) {
        for (event, own) in analysis.charts[id].events.all.iter().enumerate() {
            let is_its = (is_error(&own.name) && !has_prefix(&own.name, "error.invoke"))
                || has_prefix(&own.name, "action")
                || chat.is_some_and(|chat| {
                    own.purpose == Purpose::Reserved && has_prefix(&own.name, chat)
                });
            if is_its {
                let text = format!("the model can then bring about `{}`", own.name);
                self.chosen.entry((id, event)).or_insert_with(|| then(why.clone(), own.span, text));
            }
        }
    }

    fn add_choice(
        &mut self,
        (id, event): (DocumentId, EventId),
        why: &Lines,
        author: Option<ChatId>,
        analysis: &Analysis<'_>,
        found: &mut Vec<(Place, Source)>,
    ) {
        found.push((Place::Payload(id, event), Source { why: why.clone(), author }));
        // A child hears it too, if it is forwarded.
        let name = &analysis.charts[id].events.all[event].name;
        let below = crate::resolve::hearers(analysis.charts, id).into_iter();
        let heard = below
            .flat_map(|own| analysis.charts[own].events.arriving_as(name).map(move |it| (own, it)));
        for event in heard.chain([(id, event)]) {
            self.chosen.entry(event).or_insert_with(|| why.clone());
        }
    }

    fn follow_chat<'a>(
        &mut self,
        chat: ChatId,
        analysis: &'a Analysis<'a>,
        certain: &Certain<'a>,
        found: &mut Vec<(Place, Source)>,
    ) {
        let (id, chart) = (chat.0, &analysis.charts[chat.0]);
        let (document, own) = (&chart.document, &chart.document.chats[chat.1]);
        let candidates = analysis.facts[id].decisions[own.generate].iter().flatten();
        let tools: Vec<_> = (0..document.tools.len())
            .filter(|&it| chart.chats.tools[it].chat == Some(chat.1))
            .collect();
        let states = (tools.iter().map(|&tool| document.tools[tool].state))
            .chain(candidates.clone().map(|it| document.transitions[it.transition].source))
            .chain([own.state]);
        let questions: Vec<_> = states.map(|state| (0, Point::During(vec![state]))).collect();
        let mut answers =
            hazards::solve(&analysis.graphs, id, &[self.exposure(chat, analysis)], &questions);

        // Any message can bring an attachment. That is named last, since the chart cannot rule it out.
        let attachment = own.person.as_ref().map(|role| {
            vec![(role.span(), format!("`{role}` can send an attachment, which is untrusted"))]
        });
        let sheltered = answers.free.pop().filter(|_| attachment.is_none());
        self.sheltered.insert(chat, sheltered.unwrap_or_default());
        let mut seen =
            answers.runs.into_iter().map(|run| run.map(|run| run.lines).or(attachment.clone()));
        for (tool, why) in tools.into_iter().zip(seen.by_ref()) {
            let Some(why) = why else { continue };
            let Tool { name, args, .. } = &document.tools[tool];
            let why =
                then(why, name.span(), format!("the model then writes the arguments of `{name}`"));
            self.exposed_tools.insert((id, tool), why.clone());
            if !Clearing::clears_all_of(tool, self, id, analysis, certain) {
                let place = Values::filled_by(id, chart, *args);
                found.extend(place.map(|place| (place, Source { why, author: Some(chat) })));
            }
        }
        let reply = chart.events.resolve(&format!("{}.reply", own.id));
        for (event, why) in candidates.map(|it| it.event).chain([reply]).zip(seen) {
            let Some(why) = why else { continue };
            let text = format!("the model then writes `{}`", chart.events.all[event].name);
            self.add_choice(
                (id, event),
                &then(why.clone(), own.span, text),
                Some(chat),
                analysis,
                found,
            );
            if event == reply {
                self.add_failures(id, Some(&own.id), &why, analysis);
            }
        }
        // A say is a reply too, and can be said while the chat's state is not active.
        for (utterance, _) in document
            .utterances
            .iter()
            .zip(&chart.chats.utterances)
            .filter(|(it, to)| it.is_say && **to == Some(chat.1))
        {
            let why = self.by_others[&chat].flow_into_text(id, &utterance.text, analysis);
            let (why, author) = match why {
                Some(why) => (why, None),
                None => match self.tainted.flow_into_text(id, &utterance.text, analysis) {
                    Some(why) => (why, Some(chat)),
                    None => continue,
                },
            };
            let why = then(why, utterance.span, "it is said");
            found.push((Place::Payload(id, reply), Source { why, author }));
        }
    }

    /// The messages and denials whose text is untrusted.
    pub(crate) fn untrusted_speech(&self, id: DocumentId, analysis: &Analysis<'_>) -> Vec<EventId> {
        let events = &analysis.charts[id].events.all;
        let is_speech =
            |event: &EventId| matches!(events[*event].purpose, Purpose::Message | Purpose::Deny);
        (0..events.len()).filter(is_speech).filter(|&own| self.marks.has_event(id, own)).collect()
    }

    /// That the chat's transcript holds something untrusted.
    fn exposure(&self, (id, position): ChatId, analysis: &Analysis<'_>) -> Hazard {
        let (chart, graph, others) =
            (&analysis.charts[id], &analysis.graphs[id], &self.by_others[&(id, position)]);
        let (document, chat, mut hazard) =
            (&chart.document, &chart.document.chats[position], Hazard::default());
        let settings = &document.generates[chat.generate];
        let mut expose_in = |state, why: Option<Lines>, span| {
            if let Some(why) = why {
                hazard.cause_in(graph.leaves_beside(state), &then(why, span, READS));
            }
        };
        for (tool, resolved) in document.tools.iter().zip(&chart.chats.tools) {
            if resolved.chat == Some(position) {
                expose_in(tool.state, others.in_outcome(id, tool, analysis), tool.name.span());
            }
        }
        let shown =
            || settings.shows.iter().flatten().find_map(|&own| others.flow_into(id, own, analysis));
        expose_in(
            chat.state,
            others.flow_into_text(id, &settings.prompt, analysis).or_else(shown),
            chat.span,
        );
        for candidate in analysis.facts[id].decisions[chat.generate].iter().flatten() {
            let transition = &document.transitions[candidate.transition];
            let why = transition
                .reason
                .as_ref()
                .and_then(|text| others.flow_into_text(id, text, analysis));
            expose_in(transition.source, why, transition.span);
        }
        for event in self.untrusted_speech(id, analysis) {
            let own = &chart.events.all[event];
            let speaker = own.role.as_ref().map(|role| role.as_str());
            if own.purpose == Purpose::Deny
                || speaker == chat.person.as_ref().map(|role| role.as_str())
            {
                expose_in(
                    crate::parse::syntax::ROOT,
                    self.chosen.get(&(id, event)).cloned(),
                    chat.span,
                );
            }
        }
        for (utterance, to) in document.utterances.iter().zip(&chart.chats.utterances) {
            if *to == Some(position)
                && let Some(why) = others.flow_into_text(id, &utterance.text, analysis)
            {
                hazard.cause_at(graph, utterance.site, 0, then(why, utterance.span, READS));
            }
        }
        hazard
    }
}
