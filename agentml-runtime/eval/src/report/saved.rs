//! A report as JSON, with the models' replies or without. This is a stored format.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::{Outcome, Report};
use crate::file::read_text;

pub(crate) const VERSION: u32 = 1;
const MAX_FILE_MIB: u64 = 1024;

#[derive(Deserialize)]
struct Header {
    agentml_evaluation: u32,
}

impl Report {
    /// The report as JSON. It can be a later run's baseline.
    pub fn to_json(&self) -> String {
        let mut bare = self.clone();
        let cases = bare.models.iter_mut().flat_map(|model| &mut model.cases);
        cases.flat_map(|case| &mut case.trials).for_each(|trial| trial.recording = None);
        bare.to_saved_run()
    }

    /// As [`Self::to_json`], with every request and reply too, so that the run can be replayed.
    pub fn to_saved_run(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// How many of the trials that count cannot be replayed, since a reply had private data.
    pub fn private_trials(&self) -> usize {
        let trials =
            self.models.iter().flat_map(|model| &model.cases).flat_map(|case| &case.trials);
        trials.filter(|own| own.recording.is_none() && own.outcome != Outcome::Errored).count()
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let (text, name) = (read_text(path, MAX_FILE_MIB)?, path.display());
        let header =
            serde_json::from_str(&text).with_context(|| format!("{name} is not a saved run"))?;
        match header {
            Header { agentml_evaluation: VERSION } => {
                serde_json::from_str(&text).with_context(|| format!("{name} is damaged"))
            }
            Header { agentml_evaluation: other } => {
                bail!("the format of {name} is version {other}, and this release reads {VERSION}")
            }
        }
    }
}
