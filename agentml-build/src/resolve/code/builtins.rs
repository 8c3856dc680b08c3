//! The built-in functions that the native tier has, and the globals that the script tier has.

/// What is known of a value before it is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Bool,
    Number,
    Text,
    Dynamic,
}

pub(crate) struct Builtin {
    /// Its name in ECMAScript. The runtime has it under the same name in snake case.
    pub(crate) name: &'static str,
    pub(crate) returns: Type,
    /// A call with more arguments needs the script tier.
    max_arguments: usize,
}

const ANY: usize = usize::MAX;

macro_rules! table {
    ($($returns:ident: $($name:literal $max:tt),+;)+) => {
        &[$($(Builtin { name: $name, returns: Type::$returns, max_arguments: $max },)+)+]
    };
}

const FUNCTIONS: &[Builtin] = table! {
    Text: "String" 1;
    Bool: "Boolean" 1, "isNaN" 1, "isFinite" 1, "Number.isNaN" 1, "Number.isFinite" 1, "Number.isInteger" 1, "Array.isArray" 1,
        "Same" 2;
    Number: "Number" 1, "parseInt" 2, "parseFloat" 1, "Math.abs" 1, "Math.ceil" 1, "Math.floor" 1, "Math.round" 1, "Math.trunc" 1,
        "Math.sign" 1, "Math.sqrt" 1, "Math.exp" 1, "Math.log" 1, "Math.log2" 1, "Math.log10" 1, "Math.sin" 1, "Math.cos" 1,
        "Math.tan" 1, "Math.pow" 2, "Math.min" ANY, "Math.max" ANY, "Date.parse" 1;
    Dynamic: "Object.keys" 1, "Object.values" 1, "Object.entries" 1, "JSON.parse" 1, "JSON.stringify" 3, "Public" 1;
};

const METHODS: &[Builtin] = table! {
    Text: "charAt" 1, "substring" 2, "substr" 2, "toLowerCase" 0, "toUpperCase" 0, "trim" 0, "trimStart" 0, "trimEnd" 0, "repeat" 1,
        "padStart" 2, "padEnd" 2, "replace" 2, "replaceAll" 2, "join" 1, "toString" 0, "toFixed" 1;
    Bool: "includes" 2, "startsWith" 2, "endsWith" 2, "hasOwnProperty" 1;
    Number: "charCodeAt" 1, "indexOf" 2, "lastIndexOf" 1;
    Dynamic: "at" 1, "concat" ANY, "slice" 2, "split" 2, "reverse" 0;
};

/// These are native only with an arrow function for their first argument.
const ITERATING_METHODS: &[Builtin] = table! {
    Bool: "some" 1, "every" 1;
    Number: "findIndex" 1;
    Dynamic: "find" 1, "filter" 1, "map" 1, "reduce" 2;
};

/// Methods that can put their arguments into another object.
pub(super) const STORING_METHODS: &[&str] = &[
    "add",
    "apply",
    "assign",
    "bind",
    "call",
    "construct",
    "defineProperties",
    "defineProperty",
    "fill",
    "getOrInsert",
    "push",
    "set",
    "setPrototypeOf",
    "splice",
    "unshift",
];

/// Methods that can take a function, which they call at once and do not keep.
pub(super) const CALLBACK_METHODS: &[&str] = &[
    "every",
    "filter",
    "find",
    "findIndex",
    "findLast",
    "findLastIndex",
    "flatMap",
    "forEach",
    "from",
    "groupBy",
    "map",
    "parse",
    "reduce",
    "reduceRight",
    "replace",
    "replaceAll",
    "some",
    "sort",
    "stringify",
    "toSorted",
];

/// The built-in methods that keep no argument, besides those that the other lists here have.
const OTHER_READING_METHODS: &[&str] = &[
    "codePointAt",
    "delete",
    "exec",
    "flat",
    "fromCharCode",
    "fromEntries",
    "has",
    "hasOwn",
    "hypot",
    "localeCompare",
    "match",
    "matchAll",
    "normalize",
    "now",
    "of",
    "pop",
    "random",
    "search",
    "shift",
    "test",
    "valueOf",
    "with",
];

/// Whether the built-in method of this name, if there is one, leaves its arguments where they are.
pub(super) fn keeps_no_argument(name: &str) -> bool {
    let is_native = |builtin: &Builtin| builtin.name.rsplit('.').next() == Some(name);
    METHODS.iter().chain(FUNCTIONS).any(is_native)
        || CALLBACK_METHODS.contains(&name)
        || OTHER_READING_METHODS.contains(&name)
        || ["get", "to"].iter().any(|start| name.starts_with(start))
}

pub(super) const GLOBALS: &[&str] = &[
    "AggregateError",
    "Array",
    "ArrayBuffer",
    "BigInt",
    "Boolean",
    "DataView",
    "Date",
    "Error",
    "EvalError",
    "Float32Array",
    "Float64Array",
    "Function",
    "In",
    "Int16Array",
    "Int32Array",
    "Int8Array",
    "Iterator",
    "JSON",
    "Map",
    "Math",
    "Number",
    "Object",
    "Proxy",
    "Public",
    "RangeError",
    "ReferenceError",
    "Reflect",
    "RegExp",
    "Same",
    "Set",
    "String",
    "Symbol",
    "SyntaxError",
    "TypeError",
    "URIError",
    "Uint16Array",
    "Uint32Array",
    "Uint8Array",
    "Untainted",
    "WeakMap",
    "WeakSet",
    "arguments",
    "decodeURI",
    "decodeURIComponent",
    "encodeURI",
    "encodeURIComponent",
    "escape",
    "globalThis",
    "isFinite",
    "isNaN",
    "parseFloat",
    "parseInt",
    "unescape",
];

pub(super) fn function(name: &str, arguments: usize) -> Option<&'static Builtin> {
    let name =
        name.strip_prefix("Number.").filter(|name| name.starts_with("parse")).unwrap_or(name);
    FUNCTIONS.iter().find(|builtin| builtin.name == name && arguments <= builtin.max_arguments)
}

pub(crate) fn method(name: &str, arguments: usize) -> Option<&'static Builtin> {
    METHODS.iter().find(|builtin| builtin.name == name && arguments <= builtin.max_arguments)
}

pub(crate) fn iterating_method(name: &str, arguments: usize) -> Option<&'static Builtin> {
    ITERATING_METHODS
        .iter()
        .find(|builtin| builtin.name == name && arguments <= builtin.max_arguments)
}

/// The method that `name` differs from only in case.
pub(super) fn miscased_method(name: &str) -> Option<&'static str> {
    METHODS
        .iter()
        .map(|builtin| builtin.name)
        .find(|known| *known != name && known.eq_ignore_ascii_case(name))
}

pub(super) fn constant(object: &str, name: &str) -> Option<f64> {
    Some(match (object, name) {
        ("Math", "PI") => std::f64::consts::PI,
        ("Math", "E") => std::f64::consts::E,
        ("Number", "MAX_SAFE_INTEGER") => 9_007_199_254_740_991.0,
        ("Number", "MIN_SAFE_INTEGER") => -9_007_199_254_740_991.0,
        ("Number", "EPSILON") => f64::EPSILON,
        _ => return None,
    })
}
