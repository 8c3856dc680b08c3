//! The line of passes, which the macro and `build.rs` both run.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::quote;

use crate::diagnostic::{Code, Diagnostic, Report};
use crate::lower::names::field_name;
use crate::source::{ReadError, Sources};
use crate::{check, emit, lower, parse, resolve};

/// What to compile, and into which module.
#[derive(Debug)]
pub struct Job<'a> {
    /// The document.
    pub path: &'a Path,
    /// Whether code that SCXML lets fail at run time is only a warning.
    pub lenient: bool,
    /// The module's visibility and name, as Rust. The default is `pub` and the file's stem.
    pub module: Option<(TokenStream, proc_macro2::Ident)>,
}

/// The result of a [`Job`].
#[derive(Debug)]
pub struct Compilation {
    /// The module, unless there are errors.
    pub code: Option<TokenStream>,
    /// The errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

/// Compiles a document and the charts that it invokes.
pub fn run(job: Job<'_>) -> Compilation {
    with_deep_stack(|| run_passes(job))
}

/// Runs `work` with the stack that the most deeply nested input within the limits needs.
pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(64 << 20, 128 << 20, work)
}

fn run_passes(job: Job<'_>) -> Compilation {
    let (mut sources, mut report) = (Sources::default(), Report::new(job.lenient));
    let (code, failure) = match parse::parse(job.path, &mut sources, &mut report) {
        Ok(documents) => (
            documents.and_then(|documents| passes(documents, job, &mut sources, &mut report)),
            None,
        ),
        Err(ref error @ ReadError::Malformed(span, _)) => {
            report.unreadable(span, error);
            (None, None)
        }
        Err(error) => {
            (None, Some(Diagnostic::of_file(job.path, Code::Unreadable, error.to_string())))
        }
    };
    let diagnostics = failure.into_iter().chain(report.finish(&sources)).collect();
    Compilation { code, diagnostics, files: sources.paths().map(Path::to_owned).collect() }
}

/// Each pass reports all that it finds. The next one runs only on sound input.
fn passes(
    documents: Vec<parse::syntax::Document>,
    job: Job<'_>,
    sources: &mut Sources,
    report: &mut Report,
) -> Option<TokenStream> {
    report.go_on()?;
    let program = resolve::resolve(documents, sources, report);
    report.go_on()?;
    let checked = check::check(program, report);
    let plan = lower::lower(&checked, report);
    report.go_on()?;
    let (visibility, name) = job.module.unwrap_or_else(|| (quote!(pub), module_name(job.path)));
    let code = emit::emit(&plan, &visibility, &name, sources, report);
    report.go_on().map(|()| code)
}

/// The name of a document's module, unless another is asked for.
pub fn module_name(path: &Path) -> proc_macro2::Ident {
    let name = field_name(&path.file_stem().unwrap_or_default().to_string_lossy());
    proc_macro2::Ident::new(&name, proc_macro2::Span::call_site())
}
