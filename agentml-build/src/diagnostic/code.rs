//! The kinds of fault. Each has a folder in `codes/`, which `explain` prints and the tests compile.

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// The kind of a fault. Its name is what `rs:allow` takes.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub(crate) enum Code {
            $($variant,)*
        }

        impl Code {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn explanation(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!(
                        include_str!(concat!("../../codes/", $name, "/explain.md")),
                        "\nThis has the fault:\n\n```xml\n",
                        include_str!(concat!("../../codes/", $name, "/fail.aml")),
                        "```\n\nThis does not:\n\n```xml\n",
                        include_str!(concat!("../../codes/", $name, "/pass.aml")),
                        "```\n",
                    ),)*
                }
            }
        }
    };
}

codes! {
    Unreadable = "unreadable-file",
    Xml = "malformed-xml",
    Apostrophe = "stray-apostrophe",
    Limit = "limit-exceeded",
    Unsupported = "unsupported",
    UnknownElement = "unknown-element",
    UnknownAttribute = "unknown-attribute",
    MissingAttribute = "missing-attribute",
    InvalidAttribute = "invalid-attribute",
    Structure = "invalid-structure",
    Nonstandard = "nonstandard",
    NoEffect = "no-effect",
    DuplicateId = "duplicate-id",
    UnknownTarget = "unknown-target",
    InvalidTarget = "invalid-target",
    InvalidSend = "invalid-send",
    UndeclaredNamespace = "undeclared-namespace",

    InvalidSchema = "invalid-schema",
    TrailingComma = "trailing-comma",
    SchemaReference = "bad-schema-reference",
    UnknownKeyword = "unknown-keyword",
    RequiredProperty = "undeclared-required",
    Unsatisfiable = "unsatisfiable-schema",
    UntypedSchema = "untyped-schema",

    Syntax = "expression-syntax",
    Undeclared = "undeclared-variable",
    InvalidLocation = "invalid-location",
    UnknownField = "unknown-field",
    OptionalField = "optional-field",
    NeverEqual = "never-equal",
    TypeMismatch = "type-mismatch",
    UnknownMethod = "unknown-method",
    WrongEvent = "wrong-event",
    AssigningGuard = "assigning-guard",
    ObjectAsText = "object-as-text",
    Template = "invalid-template",
    NeedsScript = "needs-script",

    Unreachable = "unreachable-state",
    DeadEnd = "dead-end",
    Shadowed = "shadowed-transition",
    EventlessCycle = "eventless-cycle",

    NeverSent = "never-sent",
    NeverTaken = "never-taken",
    SilentHang = "silent-hang",
    StaleTimer = "stale-timer",
    LookalikeRole = "lookalike-role",
    PreemptedInvoke = "preempted-invoke",

    Decision = "misplaced-decision",
    AmbiguousGenerate = "ambiguous-generate",
    NothingOffered = "nothing-offered",
    PreemptedDecision = "preempted-decision",
    UnboundedLoop = "unbounded-loop",

    RepeatedItems = "repeated-items",
    Chat = "invalid-chat",
    Tool = "invalid-tool",

    InferredSchema = "inferred-schema",
    MissingDescription = "missing-description",
    GenericName = "generic-name",
    OpposingBooleans = "opposing-booleans",
    KnownIdentifier = "known-identifier",

    Role = "role-violation",
    PrivateData = "private-data",
    UntrustedInput = "untrusted-input",
    HostFunction = "host-function",
    InvalidPolicy = "invalid-policy",
    PolicyViolation = "policy-violation",
    WeakPolicy = "weak-policy",

    Stranded = "stranded-conversation",
    Bypassed = "bypassed-conversation",
    OutdatedLock = "outdated-lock",
}

/// Every code that a [`Diagnostic`](crate::Diagnostic) can have.
pub fn codes() -> impl Iterator<Item = &'static str> {
    Code::ALL.iter().map(|code| code.name())
}

/// What a code means, as Markdown, with a document that has the fault and one that does not.
pub fn explain(code: &str) -> Option<&'static str> {
    Code::ALL.iter().find(|known| known.name() == code).map(|code| code.explanation())
}
