//! Where this command was installed from. Generated code fits only the runtime that it was released with, so the
//! crates that the command makes take theirs from the same place.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};
use serde_json::{Value as Json, json};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Git { url: String, revision: String },
    Checkout(PathBuf),
    Registry,
}

impl Origin {
    pub(crate) fn find() -> Result<Self> {
        // `cargo install` keeps a record beside the `bin` folder.
        let record = env::current_exe()
            .ok()
            .and_then(|own| fs::read(own.parent()?.with_file_name(".crates2.json")).ok());
        if let Some(git) =
            record.and_then(|record| Self::in_record(&serde_json::from_slice(&record).ok()?))
        {
            return Ok(git);
        }
        let Some(checkout) = option_env!("AGENTML_CHECKOUT").map(Path::new) else {
            return Ok(Self::Registry);
        };
        ensure!(
            checkout.join("agentml-runtime").is_dir(),
            "this command was built from {}, which is gone: put it back, or install the command again",
            checkout.display()
        );
        Ok(Self::Checkout(checkout.to_owned()))
    }

    /// A package is listed as `NAME VERSION (git+URL?QUERY#REVISION)`.
    fn in_record(record: &Json) -> Option<Self> {
        let start = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (git+");
        let source = record["installs"]
            .as_object()?
            .keys()
            .find_map(|package| package.strip_prefix(start))?;
        let (url, revision) = source.strip_suffix(')')?.rsplit_once('#')?;
        let (scheme, rest) = url.split('?').next()?.split_once("://")?;
        // A token in the URL must not get into a manifest, which will be committed.
        let user = rest.split('/').next()?.rfind('@').filter(|_| scheme.starts_with("http"));
        let url = format!("{scheme}://{}", &rest[user.map_or(0, |at| at + 1)..]);
        Some(Self::Git { url, revision: revision.to_owned() })
    }

    /// The keys of a dependency on the package in this folder of the repository. A JSON string is a TOML string too.
    pub(crate) fn keys(&self, folder: &str) -> String {
        match self {
            Self::Git { url, revision } => {
                format!("git = {}, rev = {}", json!(url), json!(revision))
            }
            Self::Checkout(checkout) => {
                format!("path = {}", json!(checkout.join(folder).to_string_lossy()))
            }
            Self::Registry => concat!("version = \"=", env!("CARGO_PKG_VERSION"), "\"").to_owned(),
        }
    }
}

/// The command that runs Cargo.
pub(crate) fn cargo() -> std::process::Command {
    let mut cargo =
        std::process::Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` and `cargo test` set these, and ring is built again whenever one of them changes.
    let inherited = ["CARGO_MANIFEST_", "CARGO_PKG_", "OUT_DIR"];
    for (name, _) in env::vars_os() {
        if inherited.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_install_is_pinned_to_its_revision_without_its_token() {
        let keys = |source: &str| {
            let package = format!("agentml-cli {} ({source})", env!("CARGO_PKG_VERSION"));
            let record = json!({"installs": {"other 1.0.0 (git+https://example.com/other#0)": {}, package: {}}});
            Origin::in_record(&record).map(|origin| origin.keys("agentml-runtime"))
        };
        for (source, url) in [
            ("git+https://me:s3cret@example.com/a@b?branch=next#c0ffee", "https://example.com/a@b"),
            ("git+ssh://git@example.com/a.git#c0ffee", "ssh://git@example.com/a.git"),
            ("git+file:///a%20b#c0ffee", "file:///a%20b"),
        ] {
            assert_eq!(keys(source), Some(format!(r#"git = "{url}", rev = "c0ffee""#)));
        }
        assert_eq!(keys("path+file:///checkout"), None);
    }
}
