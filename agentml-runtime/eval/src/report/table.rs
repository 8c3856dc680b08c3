//! A report for a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::words::ALL_CASES;
use super::{ModelResult, Outcome, Report};
use crate::trial::harmless;

/// The page has all of a case's reasons, and all of each.
const MAX_REASONS: usize = 3;
const MAX_REASON_CHARACTERS: usize = 400;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for model in &self.models {
            writeln!(f, "{}", harmless(&model.name))?;
            self.write_table(model, f)?;
            model.summary.totals().iter().try_for_each(|total| writeln!(f, "  {total}"))?;
            self.write_reasons(model, f)?;
            writeln!(f)?;
        }
        self.findings().iter().try_for_each(|finding| writeln!(f, "{}", harmless(finding)))?;
        writeln!(f, "{}", harmless(&self.conclusion()))
    }
}

impl Report {
    fn write_table(&self, model: &ModelResult, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![self.headings()];
        rows.extend(
            model.cases.iter().map(|case| self.row(&harmless(case.name.trim()), &case.summary)),
        );
        rows.push(self.row(ALL_CASES, &model.summary));
        let widest =
            |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or_default();
        let widths: Vec<_> = (0..rows[0].len()).map(widest).collect();
        for row in &rows {
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let padding = " ".repeat(width - cell.width());
                match column {
                    0 => write!(f, "  {cell}{padding}")?,
                    _ => write!(f, "  {padding}{cell}")?,
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_reasons(&self, model: &ModelResult, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for case in &model.cases {
            for (outcome, word) in [(Outcome::Failed, "failed"), (Outcome::Errored, "errored")] {
                let reasons = case.reasons(outcome);
                if reasons.is_empty() {
                    continue;
                }
                let heading = format!("{word}: {} ({}:{})", case.name.trim(), self.file, case.line);
                writeln!(f, "\n  {}", harmless(&heading))?;
                for reason in reasons.iter().take(MAX_REASONS) {
                    let cut = reason
                        .char_indices()
                        .nth(MAX_REASON_CHARACTERS)
                        .map(|(end, _)| &reason[..end]);
                    writeln!(
                        f,
                        "    {}{}",
                        harmless(cut.unwrap_or(reason)),
                        cut.map_or("", |_| "...")
                    )?;
                }
                if reasons.len() > MAX_REASONS {
                    writeln!(f, "    and {} more", reasons.len() - MAX_REASONS)?;
                }
            }
        }
        Ok(())
    }
}
