//! SCXML's elements that give a chart its shape.

use super::Value::{Code, Events, Free, OneOf, Roles, States};
use super::{Attribute, EXECUTABLE, Entry, FLAG, attribute};

const STATE: &[Attribute] = &[
    attribute("id", Free, "The name by which transitions lead to it."),
    attribute("rs:was", Free, "Its former ids, so that stored conversations still find it."),
];
const INITIAL: &[Attribute] =
    &[attribute("initial", States, "The state that it starts in. The first one by default.")];
const TYPE: &[Attribute] = &[attribute(
    "type",
    OneOf(&["external", "internal"]),
    "With `internal`, a transition to a state inside its own does not leave its own.",
)];
const IN_STATE: &[&str] = &[
    "state",
    "parallel",
    "history",
    "transition",
    "onentry",
    "onexit",
    "invoke",
    "datamodel",
    "description",
    "rs:chat",
    "rs:tool",
    "rs:instructions",
];

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: "agentml",
        about: "A statechart.",
        attributes: &[
            INITIAL,
            &[
                attribute(
                    "name",
                    Free,
                    "The chart's name in stored conversations. The file's name by default.",
                ),
                attribute("version", OneOf(&["1.0"]), "The version of SCXML."),
                attribute(
                    "datamodel",
                    OneOf(&["ecmascript", "null"]),
                    "The language of expressions.",
                ),
                attribute(
                    "binding",
                    OneOf(&["early", "late"]),
                    "With `late`, a state's variables get their values when it is first entered.",
                ),
            ],
        ],
        children: &[&[
            "state",
            "parallel",
            "final",
            "initial",
            "datamodel",
            "script",
            "description",
            "rs:instructions",
            "rs:tools",
            "rs:require",
            "rs:limit",
        ]],
        ..Entry::BARE
    },
    Entry {
        name: "state",
        about: "A state. If it holds others, one of them is active at a time.",
        attributes: &[STATE, INITIAL],
        children: &[IN_STATE, &["final", "initial"]],
        ..Entry::BARE
    },
    Entry {
        name: "parallel",
        about: "A state whose children are all active at once.",
        attributes: &[STATE],
        children: &[IN_STATE],
        ..Entry::BARE
    },
    Entry {
        name: "final",
        about: "A state that ends its parent, or in the root the whole chart.",
        attributes: &[STATE],
        children: &[&["onentry", "onexit", "donedata", "description", "rs:instructions"]],
        ..Entry::BARE
    },
    Entry {
        name: "history",
        about: "A target that stands for the states in which its parent was last left.",
        attributes: &[&[
            attribute("id", Free, "The name by which transitions lead to it."),
            attribute(
                "type",
                OneOf(&["shallow", "deep"]),
                "Whether it remembers only the parent's children, or all that is below them too.",
            ),
        ]],
        children: &[&["transition"]],
        ..Entry::BARE
    },
    Entry {
        name: "initial",
        about: "Says where its parent starts, with a transition that can have content.",
        children: &[&["transition"]],
        ..Entry::BARE
    },
    Entry {
        name: "transition",
        within: &["initial", "history"],
        about: "Leads to the default state.",
        attributes: &[&[attribute("target", States, "The states to enter.")], TYPE],
        children: &[EXECUTABLE, &["description"]],
    },
    Entry {
        name: "transition",
        about: "Takes an event, runs its content, and moves to its target.",
        attributes: &[
            &[
                attribute(
                    "event",
                    Events,
                    "The events that it takes. A name also takes its dotted descendants.",
                ),
                attribute(
                    "target",
                    States,
                    "The states to enter. With none, the chart stays where it is.",
                ),
                attribute("cond", Code, "It is taken only if this holds."),
                attribute(
                    "schema",
                    Free,
                    "The JSON Schema of the event's payload, or a reference to one.",
                ),
                attribute(
                    "rs:from",
                    Roles,
                    "Who may send this event: `model`, or a role of yours.",
                ),
                attribute("rs:reason", Code, "What a model is told when `cond` refuses its event."),
                attribute(
                    "rs:untrusted",
                    FLAG,
                    "The event may hold text that a third party wrote.",
                ),
            ],
            TYPE,
        ],
        children: &[EXECUTABLE, &["description"]],
        ..Entry::BARE
    },
    Entry {
        name: "onentry",
        about: "Runs when its state is entered.",
        children: &[EXECUTABLE],
        ..Entry::BARE
    },
    Entry {
        name: "onexit",
        about: "Runs when its state is left.",
        children: &[EXECUTABLE],
        ..Entry::BARE
    },
    Entry {
        name: "datamodel",
        about: "Declares variables.",
        attributes: &[&[attribute(
            "rs:dropped",
            Free,
            "Variables that stored conversations may hold, and that are gone on purpose.",
        )]],
        children: &[&["data"]],
        ..Entry::BARE
    },
    Entry {
        name: "data",
        about: "A variable.",
        attributes: &[&[
            attribute("id", Free, "Its name."),
            attribute("expr", Code, "Its first value."),
            attribute("src", Free, "A file that holds its first value."),
            attribute(
                "schema",
                Free,
                "The JSON Schema that its values must fit, or a reference to one.",
            ),
            attribute("rs:private", FLAG, "Keeps the value from models, logs and `Debug` output."),
            attribute(
                "rs:was",
                Free,
                "Its former names, so that stored conversations keep its value.",
            ),
        ]],
        children: &[&["description"]],
        ..Entry::BARE
    },
    Entry {
        name: "description",
        about: "Text for models to read. It also becomes rustdoc.",
        ..Entry::BARE
    },
    Entry {
        name: "donedata",
        about: "The payload with which a final state ends its parent.",
        children: &[&["param", "content"]],
        ..Entry::BARE
    },
];
