//! SCXML's executable content and its invocations.

use super::Value::{Code, Events, Free, Functions, OneOf, Recipient, Timer};
use super::{Attribute, EXECUTABLE, Entry, FLAG, attribute};

const EXPR: &[Attribute] = &[attribute("expr", Code, "The expression that gives the value.")];
const COND: &[Attribute] = &[attribute("cond", Code, "The branch runs only if this holds.")];
const OUTGOING: &[Attribute] = &[
    attribute("namelist", Code, "Variables to pass, each under its own name."),
    attribute("idlocation", Code, "Where to store an id that is made up for it, in place of `id`."),
    attribute("typeexpr", Code, "An expression that gives `type`."),
];

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: "assign",
        about: "Stores a value.",
        attributes: &[
            &[attribute("location", Code, "The variable, or the member of one, that is written.")],
            EXPR,
        ],
        ..Entry::BARE
    },
    Entry {
        name: "if",
        about: "Runs the first branch whose condition holds.",
        attributes: &[COND],
        children: &[EXECUTABLE, &["elseif", "else"]],
        ..Entry::BARE
    },
    Entry {
        name: "elseif",
        about: "Starts another branch. It is empty, and the branch follows it.",
        attributes: &[COND],
        ..Entry::BARE
    },
    Entry {
        name: "else",
        about: "Starts the last branch. It is empty, and the branch follows it.",
        ..Entry::BARE
    },
    Entry {
        name: "foreach",
        about: "Runs its content for each item of an array.",
        attributes: &[&[
            attribute("array", Code, "The array."),
            attribute("item", Free, "The variable that holds each item."),
            attribute("index", Free, "The variable that holds each item's position."),
        ]],
        children: &[EXECUTABLE],
        ..Entry::BARE
    },
    Entry {
        name: "raise",
        about: "Queues an event for this chart, ahead of any from outside.",
        attributes: &[&[attribute("event", Events, "The event's name.")]],
        ..Entry::BARE
    },
    Entry {
        name: "send",
        about: "Sends an event, now or after a delay.",
        attributes: &[
            &[
                attribute("event", Events, "The event's name."),
                attribute("eventexpr", Code, "An expression that gives `event`."),
                attribute("target", Recipient, "Where it goes. This chart by default."),
                attribute("targetexpr", Code, "An expression that gives `target`."),
                attribute("delay", Free, "A number and `ms`, `s`, `m`, `h` or `d`."),
                attribute("delayexpr", Code, "An expression that gives `delay`."),
                attribute("id", Free, "The name by which a `<cancel>` stops it."),
                attribute("type", OneOf(&["scxml", "http", "basichttp"]), "How it is delivered."),
            ],
            OUTGOING,
        ],
        children: &[&["param", "content"]],
        ..Entry::BARE
    },
    Entry {
        name: "cancel",
        about: "Stops a delayed `<send>`.",
        attributes: &[&[
            attribute("sendid", Timer, "The `id` of that `<send>`."),
            attribute("sendidexpr", Code, "An expression that gives `sendid`."),
        ]],
        ..Entry::BARE
    },
    Entry {
        name: "log",
        about: "Writes a value to the log.",
        attributes: &[EXPR, &[attribute("label", Free, "Text that goes before the value.")]],
        ..Entry::BARE
    },
    Entry {
        name: "script",
        about: "Runs ECMAScript.",
        attributes: &[&[attribute("src", Free, "A file that holds the code.")]],
        ..Entry::BARE
    },
    Entry {
        name: "invoke",
        about: "Runs a host function or a child chart while its state is active.",
        attributes: &[
            &[
                attribute(
                    "type",
                    OneOf(&["rust", "agentml", "scxml"]),
                    "`rust` for a host function. A chart by default.",
                ),
                attribute("src", Functions, "The function's name, or the chart's file."),
                attribute("srcexpr", Code, "An expression that gives the chart's file."),
                attribute("id", Free, "Names its events, such as `done.invoke.ID`."),
                attribute("autoforward", FLAG, "Passes each event from outside on to the child."),
                attribute("rs:retry", Free, "The number of attempts in all."),
                attribute("rs:timeout", Free, "The time for each attempt."),
                attribute("rs:trusted", FLAG, "Its result holds no text that a third party wrote."),
                attribute("rs:each", Code, "An array. One call is made for each of its items."),
                attribute("rs:item", Free, "The name under which the params see each item."),
                attribute("rs:at-once", Free, "How many items run together."),
                attribute("rs:keep-going", FLAG, "Runs every item, even after one has failed."),
            ],
            OUTGOING,
        ],
        children: &[&["param", "content", "finalize"]],
        ..Entry::BARE
    },
    Entry {
        name: "finalize",
        about: "Runs for each event from the child, before a transition is chosen.",
        children: &[EXECUTABLE],
        ..Entry::BARE
    },
    Entry {
        name: "param",
        about: "A named value to pass.",
        attributes: &[
            &[attribute("name", Free, "The name under which it is passed.")],
            EXPR,
            &[attribute(
                "location",
                Code,
                "The variable whose value is passed, in place of `expr`.",
            )],
        ],
        ..Entry::BARE
    },
    Entry {
        name: "content",
        within: &["invoke"],
        about: "The chart to run.",
        attributes: &[EXPR],
        children: &[&["agentml"]],
    },
    Entry { name: "content", about: "The whole payload.", attributes: &[EXPR], ..Entry::BARE },
];
