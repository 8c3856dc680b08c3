//! Taking the events that come of a chat's calls.

use super::Engine;
use super::select::Selection;
use crate::chart::Chart;
use crate::chart::envelope::Envelope;
use crate::work::{ChatChoice, ToolEnding, World};

impl<C: Chart> Engine<C> {
    /// A tool's own transition is in no state's chain. It is always taken, and no other can pre-empt it.
    pub(super) fn take_tool_result(
        &mut self,
        envelope: Envelope,
        ending: &ToolEnding,
        world: &mut World,
    ) {
        let id = envelope.id;
        self.typed.context.bind(envelope.downcast());
        self.worker(world).tell_result(ending);
        let others = self.enabled(Some(id));
        let all = Selection::of(&[&[ending.transition], others.ids()].concat());
        self.note_event(&all, world);
        self.open_step(&others);
        if ending.takes_target {
            self.take_transitions(&others.after(ending.transition), world);
        } else {
            let step = self.plan(&others, world);
            self.carry_on(&all, step, world);
        }
    }

    /// Takes the transition that a model has called, unless its guard refuses.
    pub(super) fn take_chat_choice(
        &mut self,
        envelope: Envelope,
        choice: &ChatChoice,
        world: &mut World,
    ) {
        let id = envelope.id;
        self.typed.context.bind(envelope.downcast());
        let selection = self.enabled(Some(id));
        if self.worker(world).settle_choice(choice, selection.ids()) {
            self.note_event(&selection, world);
            self.worker(world).finalize_and_forward();
            self.open_step(&selection);
            self.take_transitions(&selection, world);
            self.worker(world).note_choice_taken(choice);
        }
    }
}
