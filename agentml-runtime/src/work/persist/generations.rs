//! The `generate` elements that are planned, or that wait for a fetch or a model.

use super::Misfit;
use crate::chart::program::Piece;
use crate::chart::table::Tables;
use crate::checkpoint::format;
use crate::checkpoint::values::is_shallow;
use crate::protocol::{Effect, EffectId, EffectKind, Repair};
use crate::work::calls::Purpose;
use crate::work::generate::{Generation, Goal};
use crate::work::prompt::Prompt;
use crate::work::queue::Queued;
use crate::work::{View, Worker};

pub(super) fn save(
    tables: &Tables,
    generation: &Generation,
    effect: Option<EffectId>,
) -> format::ModelCall {
    let decision = generation.decision().map(|own| {
        let position =
            tables.state(own.state).decisions().position(|other| std::ptr::eq(other, own));
        (tables.state_name(own.state), position.unwrap_or_default())
    });
    let Generation { model, prompt, attachments, request, .. } = generation;
    let request = request.as_ref();
    let repairs = request.iter().flat_map(|request| &request.repairs).cloned();
    format::ModelCall {
        decision,
        effect: effect.map(|effect| effect.0),
        model: request.map_or(model, |request| &request.model).clone(),
        prompt: request.map_or(&prompt.text, |request| &request.prompt).clone(),
        gaps: prompt.gaps.iter().map(|&(position, url)| (position, url.into())).collect(),
        snapshot: request.map(|request| request.snapshot.clone()),
        attachments: request.map_or(attachments, |request| &request.attachments).clone(),
        repairs: repairs
            .map(|Repair { reply, reason, native }| format::Repair {
                reply,
                reason,
                native: native.filter(is_shallow),
            })
            .collect(),
    }
}

/// The prompt's own copy of `url`, if it fetches that.
fn fetched(pieces: &[Piece], url: &str) -> Option<&'static str> {
    pieces.iter().find_map(|piece| match *piece {
        Piece::Fetch(own) => (own == url).then_some(own),
        Piece::If { then: first, otherwise, .. } | Piece::Range { each: first, otherwise, .. } => {
            fetched(first, url).or_else(|| fetched(otherwise, url))
        }
        _ => None,
    })
}

impl View<'_> {
    pub(super) fn save_generations(self) -> Vec<format::ModelCall> {
        let calls = self.world.calls().of(self.work.address());
        let issued = calls.filter_map(|(id, purpose)| Some((purpose.generation()?, Some(id))));
        let planned = self.work.planned.iter().map(|generation| (&**generation, None));
        issued
            .chain(planned)
            .map(|(generation, id)| save(self.work.tables, generation, id))
            .collect()
    }

    /// `content` is what the suspended block waits for.
    pub(super) fn read_generation(
        self,
        saved: format::ModelCall,
        content: Option<Goal>,
    ) -> Result<Box<Generation>, Misfit> {
        let tables = self.work.tables;
        let goal = match &saved.decision {
            Some((state, position)) => {
                let node = tables.state(tables.find_state(state)?);
                let decision = node.decisions().nth(*position).or_else(|| node.decisions().next());
                Goal::Decision(decision.ok_or_else(|| {
                    format!("it awaits a decision, which `{state}` no longer makes")
                })?)
            }
            None => content.ok_or("no block waits for its content")?,
        };
        let mut prompt = Prompt { text: saved.prompt, ..Prompt::default() };
        for (position, url) in saved.gaps {
            let own = fetched(goal.settings().prompt, &url)
                .filter(|_| prompt.text.is_char_boundary(position))
                .ok_or_else(|| format!("it awaits {url}, which its prompt no longer fetches"))?;
            prompt.gaps.push_back((position, own));
        }
        let mut generation = Generation {
            goal,
            model: saved.model,
            prompt,
            attachments: saved.attachments,
            request: None,
        };
        if let Some(snapshot) = saved.snapshot {
            let mut request = self.request(&mut generation, snapshot);
            for format::Repair { reply, reason, native } in saved.repairs {
                request.repairs.push(Repair { reply, reason, native });
            }
            generation.request = Some(request);
        }
        Ok(Box::new(generation))
    }
}

impl Worker<'_> {
    pub(super) fn restore_generation(
        &mut self,
        saved: format::ModelCall,
        content: Option<Goal>,
    ) -> Result<(), Misfit> {
        let effect = saved.effect.map(EffectId);
        let generation = self.view().read_generation(saved, content)?;
        let Some(id) = effect else {
            self.work.planned.push_back(generation);
            return Ok(());
        };
        let is_its_answer =
            |queued: &Queued| matches!(queued, Queued::Outcome(own, _) if *own == id);
        if !self.work.external.iter().any(is_its_answer) {
            let request =
                || generation.request.clone().map(|request| EffectKind::Model(Box::new(request)));
            let kind = generation.prompt.next_url().map(EffectKind::Fetch).or_else(request);
            self.world.effects.extend(kind.map(|kind| Effect { id, kind }));
        }
        self.wait_for(id, Purpose::Generation(generation));
        Ok(())
    }
}
