//! The line of passes, which the macro, `build.rs` and the command line all run.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;

use crate::analysis::Analysis;
use crate::diagnostic::{Code, Diagnostic, Report};
use crate::emit::Module;
use crate::lock::Locked;
use crate::lower::Plan;
use crate::outline::Outline;
use crate::parse::syntax::Document;
use crate::review::Reviewed;
use crate::source::{ReadError, Sources};
use crate::trial::Trial;
use crate::{check, emit, lock, lower, parse, resolve};

/// What came of compiling a document and the charts that it invokes.
#[derive(Debug)]
pub struct Compilation<T> {
    /// What was asked for, unless there are errors.
    pub output: Option<T>,
    /// The errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

/// Compiles a document to a module.
pub fn generate(path: &Path, lenient: bool, module: &Module) -> Compilation<TokenStream> {
    run(path, lenient, |plan, sources, report| emit::emit(plan, module, sources, report))
}

/// Compiles a document as far as its outline.
pub fn outline(path: &Path, lenient: bool) -> Compilation<Outline> {
    run(path, lenient, |plan, sources, _| Outline::of(&plan.charts[0], plan.schemas, sources))
}

/// Compiles a document as far as what a reviewer is told of its calls.
pub fn review(path: &Path, lenient: bool) -> Compilation<Vec<Reviewed>> {
    run(path, lenient, |plan, sources, _| crate::review::review(plan, sources))
}

/// The text for a document's lock file. It keeps what the present one lists, unless `force` is set.
pub fn lock(path: &Path, lenient: bool, force: bool) -> Compilation<String> {
    let aim = if force { Aim::NewLock } else { Aim::Build };
    run_locked(path, lenient, aim, |plan, locked, _, _| lock::text(plan, &locked))
}

/// Compiles a document to be run with none of the user's Rust. Errors that leave the chart whole, such as a broken
/// policy, still give an output, which has no program.
pub fn trial(path: &Path, lenient: bool) -> Compilation<Trial> {
    run_locked(path, lenient, Aim::Trial, |plan, locked, sources, report| {
        if report.errors().next().is_none() {
            lock::warn_if_outdated(plan, &locked, report);
        }
        Trial::of(plan, sources, report)
    })
}

/// What a compilation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    Build,
    /// A lock file that forgets the present one.
    NewLock,
    /// See [`trial`].
    Trial,
}

/// Runs the passes up to the plan, and then `last`.
pub(crate) fn run<T>(
    path: &Path,
    lenient: bool,
    last: impl FnOnce(&Plan<'_>, &Sources, &mut Report) -> T,
) -> Compilation<T> {
    run_locked(path, lenient, Aim::Build, |plan, locked, sources, report| {
        lock::warn_if_outdated(plan, &locked, report);
        last(plan, sources, report)
    })
}

/// As [`run`]. `last` also gets what the lock file lists, if it is heeded.
fn run_locked<T>(
    path: &Path,
    lenient: bool,
    aim: Aim,
    last: impl FnOnce(&Plan<'_>, Vec<Locked>, &Sources, &mut Report) -> T,
) -> Compilation<T> {
    with_deep_stack(|| {
        let (mut sources, mut report) = (Sources::default(), Report::new(lenient));
        let (mut output, mut diagnostics) = (None, Vec::new());
        match parse::parse(path, &mut sources, &mut report) {
            Ok(Some(documents)) => output = passes(documents, aim, &mut sources, &mut report, last),
            Ok(None) => {}
            Err(ref error @ ReadError::Malformed(span, _)) => report.unreadable(span, error),
            Err(error) => {
                diagnostics.push(Diagnostic::of_file(path, Code::Unreadable, error.to_string()))
            }
        }
        diagnostics.extend(report.finish(&sources));
        Compilation { output, diagnostics, files: sources.paths().map(Path::to_owned).collect() }
    })
}

/// Runs `work` with enough stack for the most deeply nested input within the limits.
pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 20, 128 << 20, work)
}

/// The passes go on after an error, so that one run reports every fault that does not follow from another.
pub(crate) fn passes<T>(
    documents: Vec<Document>,
    aim: Aim,
    sources: &mut Sources,
    report: &mut Report,
    last: impl FnOnce(&Plan<'_>, Vec<Locked>, &Sources, &mut Report) -> T,
) -> Option<T> {
    let mut program = resolve::resolve(documents, sources, report);
    if report.errors().any(|code| code == Code::Limit) {
        return None;
    }
    if report.errors().any(leaves_gaps) {
        report.doubt_the_rest();
    }
    if aim == Aim::Trial {
        program.schemas.forget_rust_types();
    }
    let analysis = Analysis::of(&mut program);
    let proofs = check::check(&analysis, report);
    let plan = lower::lower(&analysis, &proofs, report);
    let is_sound = |report: &Report| report.errors().next().is_none();
    let locked = if aim != Aim::NewLock && is_sound(report) {
        lock::check(&plan, sources, report)
    } else {
        Vec::new()
    };
    let will_do =
        |report: &Report| is_sound(report) || (aim == Aim::Trial && !report.is_doubtful());
    will_do(report).then(|| last(&plan, locked, sources, report)).filter(|_| will_do(report))
}

/// Whether an error of this kind leaves states, transitions or schemas out of the chart.
fn leaves_gaps(code: Code) -> bool {
    !matches!(
        code,
        Code::Syntax
            | Code::Undeclared
            | Code::InvalidLocation
            | Code::UnknownField
            | Code::InvalidSend
            | Code::Template
    )
}
