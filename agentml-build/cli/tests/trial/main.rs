//! `new`, `run`, `eval` and `tools`, as a user runs them. `tests/dev_page` drives `dev` in a browser.

mod eval;
mod new;
mod run;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

struct Ran {
    code: i32,
    out: String,
    err: String,
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The only model that it can reach is the one in `TEST_MODEL_URL`.
fn agentml(folder: &Path, arguments: &[&str], input: &str) -> Ran {
    let model = std::env::var("TEST_MODEL_URL").unwrap_or_else(|_| "not set".into());
    let mut command = Command::new(env!("CARGO_BIN_EXE_agentml"));
    command.args(arguments).current_dir(folder).env_remove("AGENTML_FALLBACK_MODEL");
    command.envs([
        ("AGENTML_MODEL", "openai/prepared"),
        ("OPENAI_API_KEY", "none"),
        ("OPENAI_BASE_URL", &model),
    ]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may end before it has read all of this.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

impl Ran {
    #[track_caller]
    fn succeeded(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    fn failed_with(self, reason: &str) -> String {
        self.exited_with(1, reason)
    }

    #[track_caller]
    fn exited_with(self, code: i32, reason: &str) -> String {
        assert!(
            self.code == code && self.err.contains(reason),
            "{}: {}{}",
            self.code,
            self.out,
            self.err
        );
        self.out
    }
}

#[test]
#[ignore = "needs Python, for an MCP server"]
fn tools_prints_every_page_as_a_file_that_compiles() {
    let folder = checkout().join("tests/dev_page/warehouse");
    let printed = agentml(&folder, &["tools", "--", "python3", "server.py"], "").succeeded();
    assert_eq!(printed, std::fs::read_to_string(folder.join("tools.json")).unwrap());
    agentml(&folder, &["check", "--deny-warnings", "warehouse.aml"], "").succeeded();
}

#[test]
fn tools_names_a_server_that_cannot_be_started() {
    let ran = agentml(&checkout(), &["tools", "--", "no-such-server"], "");
    assert_eq!(ran.failed_with("`no-such-server`: its command cannot be started"), "");
}
