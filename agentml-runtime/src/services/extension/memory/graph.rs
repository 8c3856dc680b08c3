//! Nodes, and the edges between them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use rusqlite::{Connection, OptionalExtension, Params};
use serde_json::{Map, Value as Json, json};

use super::{Element, Result};

const NODE: &str = "json_object('id', id, 'labels', json(labels), 'properties', json(properties))";
const EDGE: &str =
    "json_object('id', id, 'src', src, 'dst', dst, 'rel', rel, 'properties', json(properties))";

pub(super) fn run(connection: &Connection, element: &Element) -> Result<Json> {
    let id = |name| element.require::<i64>(name);
    let properties = || {
        element
            .get::<Map<String, Json>>("props")
            .map(|it| json!(it.unwrap_or_default()).to_string())
    };
    let rel = || element.get::<String>("rel");
    match element.name() {
        "addnode" => {
            let labels = match element.get::<Vec<String>>("labels") {
                Ok(list) => list.unwrap_or_default(),
                Err(_) => element
                    .require::<String>("labels")?
                    .split(',')
                    .map(str::trim)
                    .filter(|it| !it.is_empty())
                    .map(str::to_owned)
                    .collect(),
            };
            let sql = format!(
                "INSERT INTO agentml_nodes (labels, properties) VALUES (?, ?) RETURNING {NODE}"
            );
            one(connection, &sql, (json!(labels).to_string(), properties()?))
        }
        "addedge" => {
            let sql = format!(
                "INSERT INTO agentml_edges (src, dst, rel, properties) VALUES (?, ?, ?, ?) RETURNING {EDGE}"
            );
            one(
                connection,
                &sql,
                (id("src")?, id("dst")?, rel()?.unwrap_or_default(), properties()?),
            )
        }
        "getnode" => {
            one(connection, &format!("SELECT {NODE} FROM agentml_nodes WHERE id = ?"), [id("id")?])
        }
        "getedge" => {
            one(connection, &format!("SELECT {EDGE} FROM agentml_edges WHERE id = ?"), [id("id")?])
        }
        "graphquery" => {
            one(connection, &format!("SELECT json_group_array({NODE}) FROM agentml_nodes"), [])
        }
        "deletenode" => one(connection, "DELETE FROM agentml_nodes WHERE id = ?", [id("id")?]),
        "deleteedge" => {
            let sql =
                "DELETE FROM agentml_edges WHERE src = ? AND dst = ? AND rel = coalesce(?, rel)";
            one(connection, sql, (id("src")?, id("dst")?, rel()?))
        }
        "graphtruncate" => one(connection, "DELETE FROM agentml_nodes", []),
        "graphpath" => Ok(json!(shortest_path(connection, id("src")?, id("dst")?)?)),
        _ => Ok(json!(neighbors(
            connection,
            id("id")?,
            element.get::<String>("direction")?.as_deref() == Some("in")
        )?)),
    }
}

/// The JSON in the first row, or `null` if there is no row.
fn one(connection: &Connection, sql: &str, params: impl Params) -> Result<Json> {
    let json = connection.query_one(sql, params, |row| row.get::<_, String>(0)).optional()?;
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
}

fn neighbors(connection: &Connection, node: i64, inward: bool) -> Result<Vec<i64>> {
    let sql = match inward {
        true => "SELECT DISTINCT src FROM agentml_edges WHERE dst = ? ORDER BY src",
        false => "SELECT DISTINCT dst FROM agentml_edges WHERE src = ? ORDER BY dst",
    };
    Ok(connection
        .prepare_cached(sql)?
        .query_map([node], |row| row.get(0))?
        .collect::<rusqlite::Result<_>>()?)
}

/// It searches from the end, so that each node's link leads onwards.
fn shortest_path(connection: &Connection, from: i64, to: i64) -> Result<Option<Vec<i64>>> {
    let (mut onwards, mut pending) = (HashMap::from([(to, None)]), VecDeque::from([to]));
    while let Some(node) = pending.pop_front().filter(|_| !onwards.contains_key(&from)) {
        for before in neighbors(connection, node, true)? {
            if let Entry::Vacant(unseen) = onwards.entry(before) {
                unseen.insert(Some(node));
                pending.push_back(before);
            }
        }
    }
    Ok(onwards
        .contains_key(&from)
        .then(|| std::iter::successors(Some(from), |node| onwards[node]).collect()))
}
