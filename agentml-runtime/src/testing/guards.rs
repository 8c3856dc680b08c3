//! What a guard wants of a payload, read from its text, since chance would seldom hit a variable's value.

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value as Json;

use crate::chart::table::{Tables, VariableId};
use crate::value::js::{Value, operators};
use crate::work::Scope;

/// Calculating recurses over them.
const MAX_TOKENS: usize = 1000;
/// Longer ones come first.
const SYMBOLS: [&str; 18] = [
    "===", "!==", "==", "!=", "<=", ">=", "&&", "||", "??", "<", ">", "+", "-", "*", "/", ",", "?",
    ":",
];

/// A guard, as far as it compares fields of `_event.data` with variables and literals.
pub(super) struct Guard {
    comparisons: Vec<Comparison>,
    /// Each variable or field of one that it reads.
    reads: Vec<Operand>,
}

struct Comparison {
    /// The keys that lead from `_event.data` to the field.
    field: Vec<String>,
    relation: Relation,
    /// What the field is compared with: operands, and arithmetic between them.
    other: Vec<Token>,
}

#[derive(Clone, Copy)]
enum Relation {
    Equal,
    Unequal,
    /// It passes at these distances from the other value.
    Near(&'static [f64]),
    /// It is one of the other value's items.
    Among,
}

#[derive(Clone)]
enum Token {
    Payload(Vec<String>),
    Operand(Operand),
    Symbol(&'static str),
}

#[derive(Clone)]
enum Operand {
    Literal(Value),
    Variable(VariableId, Vec<String>),
}

/// A value for one field of a payload.
#[derive(Debug)]
pub(super) struct Wish {
    pub(super) field: Vec<String>,
    pub(super) value: Json,
}

impl Guard {
    pub(super) fn read(cond: &str, tables: &Tables) -> Self {
        let mut tokens = tokens(cond, tables);
        tokens.truncate(MAX_TOKENS);
        let clauses =
            tokens.split(|token| matches!(token, Token::Symbol("&&" | "||" | "??" | "?" | ":")));
        let reads = tokens.iter().filter_map(|token| match token {
            Token::Operand(variable @ Operand::Variable(..)) => Some(variable.clone()),
            _ => None,
        });
        Self { comparisons: clauses.filter_map(Comparison::read).collect(), reads: reads.collect() }
    }

    /// Values that are likely to pass it now.
    pub(super) fn wishes(&self, scope: &dyn Scope, rng: &mut impl RngExt) -> Vec<Wish> {
        self.comparisons.iter().filter_map(|comparison| comparison.wish(scope, rng)).collect()
    }

    /// The strings and numbers that it reads now. A payload may meet them after it has been assigned.
    pub(super) fn values(&self, scope: &dyn Scope) -> impl Iterator<Item = Json> {
        let values = self.reads.iter().filter_map(|read| read.value(scope)?.to_json().ok());
        values.filter(|value| value.is_string() || value.is_number())
    }
}

impl Comparison {
    fn read(clause: &[Token]) -> Option<Self> {
        let mut dividers = clause.iter().enumerate().filter_map(|(position, token)| match token {
            Token::Symbol(symbol) if !matches!(*symbol, "+" | "-" | "*" | "/") => {
                Some((position, *symbol))
            }
            _ => None,
        });
        let (position, symbol) =
            dividers.clone().find(|(_, symbol)| *symbol != ",").or(dividers.next())?;
        let (field, other, is_left) = match (&clause[..position], &clause[position + 1..]) {
            ([Token::Payload(field)], other) => (field, other, true),
            (other, [Token::Payload(field), ..]) => (field, other, false),
            _ => return None,
        };
        let relation = match (symbol, is_left) {
            ("!==" | "!=", _) => Relation::Unequal,
            ("<", true) | (">", false) => Relation::Near(&[-1.0]),
            ("<=", true) | (">=", false) => Relation::Near(&[-1.0, 0.0]),
            (">", true) | ("<", false) => Relation::Near(&[1.0]),
            (">=", true) | ("<=", false) => Relation::Near(&[0.0, 1.0]),
            ("includes", false) => Relation::Among,
            _ => Relation::Equal,
        };
        Some(Self { field: field.clone(), relation, other: other.to_vec() })
    }

    fn wish(&self, scope: &dyn Scope, rng: &mut impl RngExt) -> Option<Wish> {
        let value = match (self.relation, calculate(&self.other, scope)?) {
            // Chance makes it unequal, and the transitions after this one need the opposite.
            (Relation::Unequal, _) if rng.random_bool(0.7) => return None,
            (Relation::Near(distances), Value::Number(number)) => {
                (number + distances.choose(rng)?).into()
            }
            (Relation::Among, items @ Value::Array(_)) => items.entries().choose(rng)?.1.clone(),
            (_, value) => value,
        };
        Some(Wish { field: self.field.clone(), value: value.to_json().ok()? })
    }
}

impl Operand {
    fn value(&self, scope: &dyn Scope) -> Option<Value> {
        match self {
            Self::Literal(value) => Some(value.clone()),
            Self::Variable(id, keys) => {
                keys.iter().try_fold(scope.variable(*id), |value, key| value.member(key).ok())
            }
        }
    }
}

/// Brackets are gone by now, so a sum inside a product comes out wrong, and is merely a poor guess.
fn calculate(tokens: &[Token], scope: &dyn Scope) -> Option<Value> {
    let last_of = |symbols: [&str; 2]| {
        tokens
            .iter()
            .rposition(|token| matches!(token, Token::Symbol(symbol) if symbols.contains(symbol)))
    };
    let Some(position) = last_of(["+", "-"]).or(last_of(["*", "/"])) else {
        return match tokens {
            [] => Some(Value::Number(0.0)),
            [Token::Operand(operand)] => operand.value(scope),
            // The items of an array literal.
            [Token::Operand(_), Token::Symbol(","), ..] => {
                let items = tokens.split(|token| matches!(token, Token::Symbol(",")));
                Some(Value::array(
                    items.map(|item| calculate(item, scope)).collect::<Option<Vec<_>>>()?,
                ))
            }
            _ => None,
        };
    };
    let (left, right) =
        (calculate(&tokens[..position], scope)?, calculate(&tokens[position + 1..], scope)?);
    match tokens[position] {
        Token::Symbol("+") => operators::add(&left, &right).ok(),
        Token::Symbol("-") => Some((left.to_number() - right.to_number()).into()),
        Token::Symbol("*") => Some((left.to_number() * right.to_number()).into()),
        _ => Some((left.to_number() / right.to_number()).into()),
    }
}

/// Brackets and the names of functions are left out, so `Same(a, b)` reads as `a, b`.
fn tokens(cond: &str, tables: &Tables) -> Vec<Token> {
    let cond = cond.replace("?.[", "[").replace("?.", ".");
    let (mut tokens, mut rest) = (Vec::new(), cond.as_str());
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        if let ('\'' | '"' | '`', Some((text, _))) = (first, rest[length..].split_once(first)) {
            tokens.push(Token::Operand(Operand::Literal(text.into())));
            length += text.len() + 1;
        } else if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
            tokens.push(Token::Symbol(symbol));
            length = symbol.len();
        } else if is_in_name(first) {
            length = path_length(rest);
            tokens.extend(path(&rest[..length], rest[length..].starts_with('('), tables));
        } else if rest.starts_with(".includes(") {
            tokens.push(Token::Symbol("includes"));
            length = ".includes(".len();
        }
        rest = &rest[length..];
    }
    tokens
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '$')
}

/// The length of the number or the path, such as `order.lines[0]['id']`, that `code` starts with.
fn path_length(code: &str) -> usize {
    let mut rest = code;
    loop {
        rest = rest.trim_start_matches(is_in_name);
        match (rest.strip_prefix('.'), rest.strip_prefix('[').and_then(|key| key.split_once(']'))) {
            (Some(after), _) if !after.starts_with("includes(") => rest = after,
            (_, Some((_, after))) => rest = after,
            _ => return code.len() - rest.len(),
        }
    }
}

fn path(text: &str, is_called: bool, tables: &Tables) -> Option<Token> {
    if let Ok(literal) = serde_json::from_str::<Json>(text) {
        return Some(Token::Operand(Operand::Literal(Value::from(&literal))));
    }
    let names = text.split(['.', '[', ']']).filter(|name| !name.is_empty());
    let mut names: Vec<_> = names.map(|name| name.trim_matches(['\'', '"']).to_owned()).collect();
    names.truncate(names.len() - usize::from(is_called));
    match &names[..] {
        [event, data, field @ ..] if event == "_event" && data == "data" => {
            Some(Token::Payload(field.to_vec()))
        }
        [name, keys @ ..] => {
            let (id, _) =
                (0..).zip(tables.variables).find(|(_, variable)| variable.name == name)?;
            Some(Token::Operand(Operand::Variable(id, keys.to_vec())))
        }
        [] => None,
    }
}

impl Wish {
    /// `payload` with this field set, unless something on the way to it can hold no field.
    pub(super) fn granted(&self, payload: &Json) -> Option<Json> {
        let mut payload = payload.clone();
        let mut place = &mut payload;
        for key in &self.field {
            place = match place {
                Json::Array(items) => {
                    let index = key.parse::<usize>().ok().filter(|&index| index <= items.len())?;
                    items.resize(items.len().max(index + 1), Json::Null);
                    &mut items[index]
                }
                Json::Null | Json::Object(_) => &mut place[key],
                _ => return None,
            };
        }
        *place = self.value.clone();
        Some(payload)
    }
}
