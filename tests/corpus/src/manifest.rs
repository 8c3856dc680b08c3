//! The tab-separated manifest of a corpus.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub struct Row {
    pub path: PathBuf,
    columns: HashMap<String, String>,
}

impl std::ops::Index<&str> for Row {
    type Output = str;

    fn index(&self, column: &str) -> &str {
        &self.columns[column]
    }
}

pub fn read(folder: &Path) -> Vec<Row> {
    let path = folder.join("MANIFEST.tsv");
    let text = std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()));
    let mut lines = text.lines().map(|line| line.split('\t').map(str::to_owned));
    let header = lines.next().expect("a manifest starts with its header");
    let row = |cells| {
        let columns: HashMap<String, String> = header.clone().zip(cells).collect();
        Row { path: folder.join(&columns["file"]), columns }
    };
    lines.map(row).collect()
}

/// Whether a W3C test is automated and needs no DOM. test201 assumes that HTTP delivers at once.
pub fn is_in_scope(test: &Row) -> bool {
    &test["mode"] == "automated"
        && !test["needs"].contains("xml-dom")
        && &test["file"] != "test201.scxml"
}
