//! What a user waits for in debug builds. `docs/performance.md` has the figures.

mod children;
mod ring;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{fmt, fs};

use tempfile::TempDir;

use crate::children::children_cpu;

const ROUNDS: usize = 3;
const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const REFUND: &str = include_str!("../examples/refund/refund.aml");
const RING_MAIN: &str = r#"agentml_runtime::agentml!("ring.scxml");
    fn main() { ring::Machine::builder("").start().unwrap().send(ring::Event::Next).unwrap(); }"#;
const REFUND_MAIN: &str = r#"agentml_runtime::agentml!("refund.aml");
    use {agentml_runtime::{Call, HostError}, refund::*};
    struct Shop;
    impl Host for Shop {
        async fn find_order(&self, _: FindOrderArgs, _: Call) -> Result<FindOrderResult, HostError> { Err("".into()) }
        async fn pay_refund(&self, _: PayRefundArgs, _: Call) -> Result<(), HostError> { Ok(()) }
    }
    #[tokio::main]
    async fn main() { Session::builder().host(Shop).start().await.unwrap().next().await.unwrap(); }"#;

/// What a build took, in seconds.
#[derive(Clone, Copy)]
struct Cost {
    cpu: f64,
    waited: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.1} s of CPU in {:.1} s", self.cpu, self.waited)
    }
}

/// A new user's crate, with a target folder of its own.
struct Project(TempDir);

impl Project {
    fn new(runtime: &str, others: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.0.path().join("src")).unwrap();
        fs::copy(Path::new(CHECKOUT).join("Cargo.lock"), project.0.path().join("Cargo.lock"))
            .unwrap();
        let runtime =
            format!("agentml-runtime = {{ path = '{CHECKOUT}/agentml-runtime'{runtime} }}");
        let manifest = format!(
            "[package]\nname = 'user'\nedition = '2024'\n[dependencies]\n{runtime}\n{others}"
        );
        project.write("Cargo.toml", &manifest);
        project.write("src/main.rs", "fn main() {}");
        project
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), text).unwrap();
    }

    fn cargo(&self, arguments: &[&str]) -> String {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments)
            .current_dir(self.0.path())
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("CARGO_INCREMENTAL");
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn build(&self) -> Cost {
        let (start, cpu) = (Instant::now(), children_cpu());
        self.cargo(&["build"]);
        Cost { cpu: children_cpu() - cpu, waited: start.elapsed().as_secs_f64() }
    }

    fn report_clean_build(&self, features: &str) {
        let tree = self.cargo(&["tree", "--prefix", "none", "--no-dedupe"]);
        let crates = tree.lines().collect::<BTreeSet<_>>().len() - 1;
        println!("clean build with {features}: {}, {crates} crates", self.build());
    }

    /// The median time to build after `edit`, which is given the round's number.
    fn rebuild(&self, edit: impl Fn(usize)) -> Cost {
        let round = |round| {
            edit(round);
            self.build()
        };
        let mut times: Vec<_> = (0..ROUNDS).map(round).collect();
        times.sort_by(|one, other| one.cpu.total_cmp(&other.cpu));
        times[ROUNDS / 2]
    }
}

fn main() {
    Project::new(", default-features = false", "").report_clean_build("no features");
    let project =
        Project::new("", "tokio = { version = '1', features = ['macros', 'rt-multi-thread'] }");
    project.write("src/main.rs", REFUND_MAIN);
    project.write("refund.aml", REFUND);
    project.report_clean_build("default features");

    let reworded = project.rebuild(|round| {
        let document = REFUND.replace("The customer wrote", &format!("Customer {round} wrote"));
        assert_ne!(document, REFUND);
        project.write("refund.aml", &document);
    });
    println!("rebuild after a prompt is edited in refund.aml: {reworded}");
    let edited = project.rebuild(|round| {
        let state =
            format!(r#"<state id="new{round}" rs:allow="unreachable-state dead-end"/></agentml>"#);
        project.write("refund.aml", &REFUND.replace("</agentml>", &state));
    });
    println!("rebuild after a state is added to refund.aml: {edited}");

    project.write("src/main.rs", RING_MAIN);
    let [small, large] = [100, 1000].map(|states| {
        project.rebuild(|_| {
            project.write("ring.scxml", &ring::document(states));
            project.cargo(&["clean", "-p", "user"]);
        })
    });
    println!("100 states: {small}; 1,000 states: {large}; ratio {:.1}", large.cpu / small.cpu);
}
