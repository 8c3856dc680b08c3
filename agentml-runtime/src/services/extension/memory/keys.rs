//! Keys and their values.

use rusqlite::{Connection, OptionalExtension};
use serde_json::Value as Json;

use super::{Element, Result};

pub(super) fn run(connection: &Connection, element: &Element) -> Result<Json> {
    let text = |name| element.require::<String>(name);
    match element.name() {
        "get" => {
            let value = connection.query_row(
                "SELECT value FROM agentml_values WHERE key = ?",
                [text("key")?],
                |row| row.get::<_, String>(0),
            );
            return Ok(value
                .optional()?
                .map(|json| serde_json::from_str(&json))
                .transpose()?
                .unwrap_or_default());
        }
        "put" => {
            let value = element.attribute("value").unwrap_or(&Json::Null).to_string();
            connection
                .execute("REPLACE INTO agentml_values VALUES (?, ?)", (text("key")?, value))?
        }
        "delete" => {
            connection.execute("DELETE FROM agentml_values WHERE key = ?", [text("key")?])?
        }
        "kvtruncate" => connection.execute("DELETE FROM agentml_values", [])?,
        name => {
            let sql = match name {
                "copy" => {
                    "REPLACE INTO agentml_values SELECT ?2, value FROM agentml_values WHERE key = ?1"
                }
                _ => "UPDATE OR REPLACE agentml_values SET key = ?2 WHERE key = ?1",
            };
            match connection.execute(sql, [text("src")?, text("dst")?])? {
                0 => return Err("`src` names no key that has a value".into()),
                changed => changed,
            }
        }
    };
    Ok(Json::Null)
}
