//! The elements of `urn:agentml:rust`.

use super::Value::{
    Arguments, Chat, Code, Described, Events, Free, Functions, Roles, States, Variables,
};
use super::{Attribute, EXECUTABLE, Entry, FLAG, attribute};

const MODEL: &[Attribute] = &[
    attribute("model", Free, "The model, as `provider/name`."),
    attribute("modelexpr", Code, "An expression that gives `model`."),
    attribute("prompt", Code, "What the model is asked. `${..}` puts a value in."),
    attribute("promptexpr", Code, "An expression that gives the prompt."),
    attribute("shows", Code, "The variables that the model is told."),
    attribute("max-output-tokens", Free, "The most tokens in one reply."),
    attribute("temperature", Free, "How much the replies vary, from 0 to 2."),
    attribute("reasoning", Free, "The effort that a reasoning model spends."),
];
const CALL: &[Attribute] = &[
    attribute("namelist", Code, "Variables that the chart passes, each under its own name."),
    attribute("result", Free, "The JSON Schema of the result, or a reference to one."),
    attribute("trusted", FLAG, "The result holds no text that a third party wrote."),
    attribute("retry", Free, "The number of attempts in all."),
    attribute("timeout", Free, "The time for each attempt."),
];
const CHAT: &[Attribute] =
    &[attribute("chat", Chat, "Which chat it is for, where there are several.")];
const SPOKEN: &[Attribute] = &[attribute("expr", Code, "An expression that gives the text.")];
const TEXT_FILE: &[Attribute] = &[attribute("src", Free, "A file that holds the text.")];
const COVERED: &[Attribute] =
    &[attribute("call", Functions, "The tools and host functions that it is about.")];

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: "rs:generate",
        about: "Asks a model for an event, or for a value to store.",
        attributes: &[
            MODEL,
            &[
                attribute("location", Code, "Where the answer is stored."),
                attribute("retry", Free, "The number of attempts in all at a usable reply."),
                attribute("attach", Code, "An image or a PDF, or a list of them."),
            ],
        ],
        children: &[&["prompt"]],
        ..Entry::BARE
    },
    Entry {
        name: "prompt",
        about: "What the model is asked. `${..}` puts a value in.",
        ..Entry::BARE
    },
    Entry {
        name: "rs:chat",
        about: "A conversation in which a model calls tools. It runs while its state is active.",
        attributes: &[
            &[
                attribute("with", Roles, "The role of the person in it, who sends `ROLE.message`."),
                attribute("id", Free, "Names its events, such as `ID.reply`. `chat` by default."),
                attribute(
                    "max-calls",
                    Free,
                    "The most model calls for one message. 30 by default.",
                ),
                attribute(
                    "window",
                    Free,
                    "The number of tokens past which older turns are summarised.",
                ),
            ],
            MODEL,
        ],
        children: &[&["prompt"]],
        ..Entry::BARE
    },
    Entry {
        name: "rs:tool",
        about: "A tool that is on offer while its state is active. Its content runs after the call.",
        attributes: &[
            &[
                attribute(
                    "name",
                    Described,
                    "What the model calls it, and the name of its host function.",
                ),
                attribute(
                    "schema",
                    Free,
                    "The JSON Schema of its arguments, or a reference to one.",
                ),
                attribute("target", States, "The states to enter after the call."),
                attribute("tell", Code, "What the model is told in place of the result."),
                attribute(
                    "readonly",
                    FLAG,
                    "It changes nothing, so it may run beside other such calls.",
                ),
                attribute("src", Free, "A child chart to run, in place of a host function."),
                attribute(
                    "mcp",
                    Free,
                    "The id of the MCP server that has it, in place of a host function.",
                ),
            ],
            CALL,
        ],
        children: &[&["rs:let", "rs:check", "rs:approve", "param", "description"], EXECUTABLE],
        ..Entry::BARE
    },
    Entry {
        name: "rs:let",
        about: "Names a value for the parts of the tool after it.",
        attributes: &[
            &[
                attribute("name", Free, "The name."),
                attribute("expr", Code, "The expression that gives the value."),
                attribute(
                    "call",
                    Functions,
                    "A host function that only reads, whose fresh result is the value.",
                ),
            ],
            CALL,
        ],
        children: &[&["param"]],
        ..Entry::BARE
    },
    Entry {
        name: "rs:check",
        about: "Refuses the call unless a condition holds.",
        attributes: &[&[
            attribute("cond", Code, "What must hold."),
            attribute("reason", Code, "What the model is told if it does not."),
        ]],
        ..Entry::BARE
    },
    Entry {
        name: "rs:approve",
        about: "Has the call wait until a person allows it.",
        attributes: &[&[
            attribute("by", Roles, "Any one of these roles may allow it."),
            attribute("unless", Code, "A condition under which no approval is needed."),
            attribute("ask", Code, "The question for that person."),
            attribute(
                "on",
                Code,
                "For the chat's own person: a condition under which their next message allows it.",
            ),
            attribute("expires", Free, "A delay after which the approval is void."),
        ]],
        ..Entry::BARE
    },
    Entry {
        name: "rs:instructions",
        within: &["agentml"],
        about: "The system text of every chat and `generate`.",
        attributes: &[TEXT_FILE],
        ..Entry::BARE
    },
    Entry {
        name: "rs:instructions",
        about: "A note for the model when this state has been entered.",
        attributes: &[TEXT_FILE, CHAT],
        ..Entry::BARE
    },
    Entry {
        name: "rs:note",
        about: "Tells a chat's model something.",
        attributes: &[SPOKEN, CHAT, &[attribute("wake", FLAG, "The model then speaks.")]],
        ..Entry::BARE
    },
    Entry {
        name: "rs:say",
        about: "Adds a turn of the agent's to a chat, with no model.",
        attributes: &[SPOKEN, CHAT],
        ..Entry::BARE
    },
    Entry {
        name: "rs:tools",
        about: "Supplies the schemas and descriptions that tools leave out.",
        attributes: &[&[attribute(
            "src",
            Free,
            "A JSON file in the form of OpenAI's `tools` or of MCP's `tools/list`.",
        )]],
        ..Entry::BARE
    },
    Entry {
        name: "rs:require",
        about: "A policy, which is proved at compile time and enforced at run time.",
        attributes: &[
            COVERED,
            &[
                attribute(
                    "since",
                    Events,
                    "One of these events must have been taken before the call.",
                ),
                attribute(
                    "until",
                    Events,
                    "After one of these events, the call is no longer allowed.",
                ),
                attribute("holds", Code, "A condition that every call must meet."),
                attribute("by", Roles, "One of these roles must have approved."),
                attribute("unless", Code, "A condition under which no approval is needed."),
                attribute(
                    "trusted",
                    Arguments,
                    "The arguments that no untrusted text may have chosen, or `*` for all.",
                ),
                attribute("enter", States, "The state that it guards, in place of `call`."),
                attribute("after", Events, "With `enter`: the events that approve."),
                attribute(
                    "covers",
                    Variables,
                    "With `enter`: the variables that the approval is for.",
                ),
            ],
        ],
        ..Entry::BARE
    },
    Entry {
        name: "rs:limit",
        about: "At most so many calls, or so large a sum, in a conversation.",
        attributes: &[
            COVERED,
            &[
                attribute("times", Free, "The most calls."),
                attribute("sum", Code, "The amount that each call adds."),
                attribute("max", Free, "The most for `sum`."),
            ],
        ],
        ..Entry::BARE
    },
];
