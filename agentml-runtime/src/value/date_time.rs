//! Reading a `date-time` into its Rust type.

use std::fmt;

use chrono::{DateTime, FixedOffset};
use serde::de::{Deserializer, Error, Visitor};

/// As chrono's own `Deserialize`, but it tries the strict parser first, which is several times quicker than the
/// lenient one.
pub fn deserialize_date_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<DateTime<FixedOffset>, D::Error> {
    deserializer.deserialize_str(StrictFirst)
}

struct StrictFirst;

impl Visitor<'_> for StrictFirst {
    type Value = DateTime<FixedOffset>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an RFC 3339 formatted date and time string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::{Value as Json, json};

    use super::*;

    /// Equal times can differ in their offsets, which the text shows.
    fn shown(result: serde_json::Result<DateTime<FixedOffset>>) -> Result<String, String> {
        result.map(|time| format!("{time:?}")).map_err(|error| error.to_string())
    }

    #[test]
    fn it_reads_and_refuses_what_chrono_does() {
        let parts: [&[&str]; 5] = [
            &["2027-01-15", "0000-01-01", "9999-12-31", "+12345-01-01", "2027-02-29", "2027-1-5"],
            &["T", "t", " ", "_"],
            &["19:30:00", "00:00:00", "23:59:60", "24:00:00", "19:30:61", "19:30"],
            &["", ".5", ".1234567891", "."],
            &[
                "Z",
                "z",
                "+01:00",
                "-00:00",
                "-23:59",
                "+24:00",
                "\u{2212}01:00",
                "+0100",
                " UTC",
                "",
            ],
        ];
        let texts = parts.iter().fold(vec![String::new()], |starts, ends| {
            starts
                .iter()
                .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                .collect()
        });
        let mut read = 0;
        for json in texts.into_iter().map(Json::from).chain([json!(null), json!(7)]) {
            let own = shown(deserialize_date_time(&json));
            assert_eq!(own, shown(DateTime::<FixedOffset>::deserialize(&json)), "{json}");
            read += usize::from(own.is_ok());
        }
        assert!(read > 500, "only {read} texts were dates and times");
    }
}
