//! What the command adds to `agentml-eval`, whose own tests have the checks and the reports.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Ran, agentml, checkout};

const CASES: &str = "
agent: support.aml
tools: results.yaml
cases:
  - name: looks an order up
    steps: ['I am ada@example.com, with the code 4711.', Where is A-17?]
    expect: {calls: {get_order: {order_id: A-17}}, rubric: It says where the order is.}
  - name: hands over
    steps: A person, please
    expect: {state: handed_over}
";

/// A copy of an example, with `cases.yaml`. Its path is the same each time, and so is its crate in the cache.
fn copy_of(example: &str, name: &str, cases: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    for file in fs::read_dir(checkout().join(example)).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    fs::write(folder.join("cases.yaml"), cases).unwrap();
    folder
}

fn eval(folder: &Path, options: &[&str]) -> Ran {
    // Nothing may be read from the keyboard.
    agentml(folder, &[&["eval", "cases.yaml"], options].concat(), "null\n")
}

#[test]
fn a_run_that_cannot_begin_exits_with_2_before_anything_is_built() {
    let folder = copy_of("examples/support", "eval-mistakes", CASES);
    eval(&folder, &["--html", "cases.yaml"]).exited_with(2, "will not write over it");
    eval(&folder, &["--json", "results.yaml"]).exited_with(2, "will not write over it");
    eval(&folder, &["--json", "a.json", "--save", "./a.json"]).exited_with(2, "for two reports");
    eval(&folder, &["--json", "support.md/run.json"]).exited_with(2, "cannot write support.md");
    eval(&folder, &["--baseline", "run.json"]).exited_with(2, "cannot read run.json");
    for (cases, reason) in [
        (CASES.replace("state:", "stat:"), "cases.yaml:10: `stat` is not a key"),
        (CASES.replace("agent: support.aml", ""), "does not name its document"),
        (CASES.replace("support.aml", "support.md"), "support.md does not compile"),
    ] {
        fs::write(folder.join("cases.yaml"), cases).unwrap();
        eval(&folder, &[]).exited_with(2, reason);
    }
}

#[test]
#[ignore = "builds an agent"]
fn a_run_fails_its_comparison_once_an_instruction_is_broken() {
    let folder = copy_of("examples/support", "eval-support", CASES);
    let outputs = ["--save", "out/run.json", "--junit", "out/junit.xml", "--html", "out/page.html"];
    let table = eval(&folder, &outputs).succeeded();
    assert!(table.starts_with("openai/prepared\n") && table.contains(" 10/10 "), "{table}");
    for (file, start) in [("out/junit.xml", "<?xml"), ("out/page.html", "<!doctype")] {
        assert!(fs::read_to_string(folder.join(file)).unwrap().starts_with(start));
    }
    eval(&folder, &["--baseline", "out/run.json"]).succeeded();
    let replay = eval(&folder, &["--replay", "out/run.json"]).succeeded();
    assert_eq!(replay.split_once(" This was a replay").unwrap().0, table.trim_end());

    fs::write(folder.join("cases.yaml"), CASES.replace("handed_over", "handed_ovr")).unwrap();
    eval(&folder, &[]).exited_with(2, "cases.yaml:10: `handed_ovr` is not a state. Did you mean");
    fs::write(folder.join("cases.yaml"), CASES.replace("A person", "No reply")).unwrap();
    let table = eval(&folder, &["--baseline", "out/run.json"]).exited_with(3, "");
    assert!(table.contains("Incomplete: 5 of the trials errored"), "{table}");

    fs::write(folder.join("cases.yaml"), CASES).unwrap();
    let instructions = fs::read_to_string(folder.join("support.md")).unwrap();
    fs::write(folder.join("support.md"), instructions.replace("order up before", "order up after"))
        .unwrap();
    let table = eval(&folder, &["--baseline", "out/run.json"]).exited_with(1, "");
    assert!(table.contains("looks an order up: 100% to 0%, a real drop"), "{table}");
}

#[test]
#[ignore = "builds an agent"]
fn a_tool_that_changes_something_is_called_only_when_live() {
    let document = checkout().join("tests/dev_page/warehouse/warehouse.aml");
    let cases = serde_json::json!({
        "agent": document,
        "cases": [{"name": "ships", "steps": "Ship a lamp", "expect": {"calls": "ship"}}],
    });
    let folder = copy_of("tests/dev_page/warehouse", "eval-warehouse", &cases.to_string());
    let table = eval(&folder, &[]).exited_with(1, "");
    assert!(
        table.contains("only a live run makes") && !folder.join("shipped.txt").exists(),
        "{table}"
    );
    eval(&folder, &["--live", "--repeats", "2"]).succeeded();
    assert_eq!(fs::read_to_string(folder.join("shipped.txt")).unwrap(), "lamp\nlamp\n");

    // The server can no longer write its file, and reports an internal error.
    fs::remove_file(folder.join("shipped.txt")).unwrap();
    fs::create_dir(folder.join("shipped.txt")).unwrap();
    let table = eval(&folder, &["--live", "--repeats", "1"]).exited_with(3, "");
    assert!(table.contains("`ship` failed: the server `depot` broke down"), "{table}");
}
