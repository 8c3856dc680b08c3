//! The methods that ECMAScript gives each sort of value, in either tier, and what they return.

use super::{Case, Sort, Type};

const OF_ANY: &str =
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf";
const OF_NUMBERS: &str = "toExponential toFixed toPrecision";
const OF_STRINGS: &str = "anchor at big blink bold charAt charCodeAt codePointAt concat endsWith fixed fontcolor \
    fontsize includes indexOf isWellFormed italics lastIndexOf link localeCompare match matchAll normalize padEnd \
    padStart repeat replace replaceAll search slice small split startsWith strike sub substr substring sup \
    toLocaleLowerCase toLocaleUpperCase toLowerCase toUpperCase toWellFormed trim trimEnd trimLeft trimRight trimStart";
const OF_ARRAYS: &str = "at concat copyWithin entries every fill filter find findIndex findLast findLastIndex flat \
    flatMap forEach includes indexOf join keys lastIndexOf map pop push reduce reduceRight reverse shift slice some \
    sort splice toReversed toSorted toSpliced unshift values with";

pub(crate) fn of(sort: Sort) -> impl Iterator<Item = &'static str> {
    let own = match sort {
        Sort::Number => OF_NUMBERS,
        Sort::String => OF_STRINGS,
        Sort::Array => OF_ARRAYS,
        _ => "",
    };
    own.split_whitespace().chain(OF_ANY.split_whitespace())
}

/// What the method `name` of `this` returns.
pub(super) fn result<'a>(this: &Case<'a>, name: &str, arguments: &[Type<'a>]) -> Type<'a> {
    match (this.sort, name) {
        (_, "toString" | "toLocaleString") if this.sort != Sort::Object => Type::of(Sort::String),
        (_, "hasOwnProperty") => Type::of(Sort::Boolean),
        _ if this.sort == Sort::Object || of(this.sort).all(|own| own != name) => Type::Unknown,
        (_, "includes" | "startsWith" | "endsWith" | "some" | "every") => Type::of(Sort::Boolean),
        (
            _,
            "charCodeAt" | "indexOf" | "lastIndexOf" | "findIndex" | "search" | "localeCompare",
        ) => Type::of(Sort::Number),
        (_, "at" | "find" | "findLast" | "pop" | "shift") => this.contents().or(Sort::Undefined),
        (_, "split") => Type::array(Type::of(Sort::String)),
        (_, "match" | "matchAll" | "codePointAt" | "isWellFormed" | "valueOf") => Type::Unknown,
        (Sort::Array, "join") => Type::of(Sort::String),
        (Sort::Array, "slice" | "reverse" | "filter" | "sort" | "toReversed" | "toSorted") => {
            Type::array(this.contents())
        }
        (Sort::Array, "concat") => {
            let added = arguments.iter().map(|argument| {
                argument.map(|case| match case.sort {
                    Sort::Array => case.contents(),
                    _ => Type::OneOf(vec![case.clone()]),
                })
            });
            Type::array(Type::union(added.chain([this.contents()])))
        }
        (Sort::Array, "map" | "flat" | "flatMap") => Type::of(Sort::Array),
        (Sort::Number | Sort::String, _) if OF_ANY.split_whitespace().all(|own| own != name) => {
            Type::of(Sort::String)
        }
        _ => Type::Unknown,
    }
}
