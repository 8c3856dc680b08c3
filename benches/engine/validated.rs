//! JSON text to a validated, typed event.

use std::hint::black_box;

use agentml_runtime::chrono::{DateTime, FixedOffset};
use agentml_runtime::serde_json::{self, Value, json};
use jsonschema::Validator;
use serde::Deserialize;

use crate::race::Contender;

agentml_runtime::agentml!(mod chart = "charts/validated.aml");

const TEXTS: usize = 1024;
/// The guests who are seated, and the texts that are refused.
const EXPECTED: (i64, usize) = (8940, 169);

/// Both sides say why they refuse a text.
pub fn contenders() -> Vec<Contender> {
    let text =
        |n| json!({"table": format!("t_{n}"), "at": "2027-01-15T19:30:00+01:00", "guests": n % 24});
    let texts: &[String] = (0..TEXTS).map(|n| text(n).to_string()).collect::<Vec<_>>().leak();
    let parse = |n: usize| serde_json::from_str::<Value>(black_box(&texts[n % TEXTS])).unwrap();
    vec![
        Contender::new(
            "serde_json, jsonschema",
            || (Restaurant::new(), 0),
            move |(restaurant, refused), n| {
                *refused += usize::from(black_box(restaurant.reserve(parse(n))).is_err());
            },
            TEXTS,
            |(restaurant, refused)| assert_eq!((restaurant.seated, *refused), EXPECTED),
        ),
        Contender::new(
            "agentml",
            || (chart::Machine::builder("validated").start().unwrap(), 0),
            move |(machine, refused), n| {
                *refused += usize::from(black_box(machine.send_json("reserve", parse(n))).is_err());
            },
            TEXTS,
            |(machine, refused)| {
                assert_eq!(
                    (json!(machine.data()), *refused),
                    (json!({"seated": EXPECTED.0}), EXPECTED.1)
                );
            },
        ),
    ]
}

#[derive(Deserialize)]
struct Reserve {
    table: String,
    at: DateTime<FixedOffset>,
    guests: i64,
}

struct Restaurant {
    validator: Validator,
    seated: i64,
}

impl Restaurant {
    fn new() -> Self {
        let schema = json!({"type": "object", "required": ["table", "at", "guests"], "properties": {
            "table": {"type": "string", "minLength": 1},
            "at": {"type": "string", "format": "date-time"},
            "guests": {"type": "integer", "minimum": 1, "maximum": 20},
        }});
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        Self { validator, seated: 0 }
    }

    fn reserve(&mut self, json: Value) -> Result<(), String> {
        self.validator.validate(&json).map_err(|error| error.to_string())?;
        let Reserve { table, at, guests } =
            serde_json::from_value(json).map_err(|error| error.to_string())?;
        black_box((table, at));
        self.seated += guests;
        Ok(())
    }
}
