//! The entrance for build scripts.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use crate::compile::{self, Compilation};
use crate::diagnostic::{Code, Diagnostic, Level};
use crate::emit::{self, Module};
use crate::lock::{await_file, lock_path};

/// Compiles a document with the default options. See [`Builder::compile`].
///
/// # Errors
///
/// If the document has errors, or the module cannot be written.
pub fn compile(path: impl AsRef<Path>) -> Result<(), Error> {
    Builder::new().compile(path)
}

/// Options for compiling a document.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Builder {
    lenient: bool,
    out_dir: Option<PathBuf>,
}

impl Builder {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes code that SCXML lets fail at run time a warning. It then raises `error.execution`.
    pub fn lenient(self, lenient: bool) -> Self {
        Self { lenient, ..self }
    }

    /// Writes to this folder in place of Cargo's `OUT_DIR`.
    pub fn out_dir(self, out_dir: impl Into<PathBuf>) -> Self {
        Self { out_dir: Some(out_dir.into()), ..self }
    }

    /// Writes a document's module where `include_agent!` finds it by the file's stem.
    ///
    /// It tells Cargo of the warnings, and to run the build script again when the document, a schema
    /// file, an invoked chart or the lock file changes.
    ///
    /// # Errors
    ///
    /// If the document has errors, or the module cannot be written.
    pub fn compile(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let Expansion { code, warnings, files, .. } = self.expand(path)?;
        for file in files {
            println!("cargo::rerun-if-changed={}", file.display());
        }
        watch_for_lock_file(path);
        for line in warnings
            .iter()
            .flat_map(|warning| warning.to_string().lines().map(str::to_owned).collect::<Vec<_>>())
        {
            println!("cargo::warning={line}");
        }
        self.write(path, &code).map_err(|message| Error {
            diagnostics: vec![Diagnostic::of_file(path, Code::Unreadable, message)],
        })
    }

    /// A document's module as text. It writes and prints nothing.
    ///
    /// # Errors
    ///
    /// If the document has errors.
    pub fn expand(&self, path: impl AsRef<Path>) -> Result<Expansion, Error> {
        let path = path.as_ref();
        let Compilation { output, diagnostics, files } =
            compile::run(path, self.lenient, |plan, sources, report| {
                let mut tokens = emit::lints::in_a_file();
                tokens.extend(emit::emit(plan, &Module::named_after(path), sources, report));
                // rustc says more than syn can of code that does not parse.
                let code = syn::parse2(tokens.clone())
                    .map_or_else(|_| tokens.to_string(), |file| prettyplease::unparse(&file));
                (code, plan.charts.iter().find_map(|chart| chart.script_error(sources)))
            });
        match output {
            Some((code, needs_script)) => {
                Ok(Expansion { code, warnings: diagnostics, files, needs_script })
            }
            None => Err(Error { diagnostics }),
        }
    }

    /// A document's errors and warnings, in the order of the files. It generates no code.
    pub fn check(&self, path: impl AsRef<Path>) -> Vec<Diagnostic> {
        compile::run(path.as_ref(), self.lenient, |_, _, _| ()).diagnostics
    }

    fn write(&self, document: &Path, code: &str) -> Result<(), String> {
        let out_dir = self.out_dir.clone().or(env::var_os("OUT_DIR").map(PathBuf::from));
        let folder = out_dir
            .ok_or("OUT_DIR is not set: call this from build.rs, or give an `out_dir`")?
            .join("agentml");
        let target =
            folder.join(document.file_stem().unwrap_or_default()).with_added_extension("rs");
        claim(&target, document)?;
        // Rewriting an unchanged file would make Cargo build the crate again.
        if fs::read_to_string(&target).is_ok_and(|old| old == code) {
            return Ok(());
        }
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&target, code))
            .map_err(|error| format!("cannot write {}: {error}", target.display()))
    }
}

/// Has Cargo run the build script again when the document gets a lock file.
fn watch_for_lock_file(document: &Path) {
    // The option `out_dir` may name a folder of sources, so it is not used here.
    let (lock, Some(out_dir)) = (lock_path(document), env::var_os("OUT_DIR")) else { return };
    let folder = Path::new(&out_dir).join("agentml-awaited");
    if !lock.exists()
        && fs::create_dir_all(&folder).and_then(|()| await_file(&folder, &lock)).is_ok()
    {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}

/// Keeps one build script from writing two documents with the same stem over each other.
fn claim(target: &Path, document: &Path) -> Result<(), String> {
    use std::collections::BTreeMap;
    use std::sync::{Mutex, PoisonError};
    static WRITTEN: Mutex<BTreeMap<PathBuf, PathBuf>> = Mutex::new(BTreeMap::new());

    let document = fs::canonicalize(document).unwrap_or_else(|_| document.to_owned());
    let mut written = WRITTEN.lock().unwrap_or_else(PoisonError::into_inner);
    match written.entry(target.to_owned()).or_insert_with(|| document.clone()) {
        first if *first == document => Ok(()),
        first => Err(format!(
            "{} and {} have the same stem, so `include_agent!` cannot tell them apart",
            first.display(),
            document.display()
        )),
    }
}

/// A document's module, from [`Builder::expand`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Expansion {
    /// The Rust code, formatted.
    pub code: String,
    /// The warnings.
    pub warnings: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    /// For a document in the script tier, the error that it is without the runtime's `script` feature.
    pub needs_script: Option<Diagnostic>,
}

/// Why a document did not compile.
#[derive(Clone)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
}

impl Error {
    /// The errors, and any warnings among them, in the order of the files.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors =
            self.diagnostics.iter().filter(|diagnostic| diagnostic.level() == Level::Error).count();
        write!(f, "the agent has {errors} error{}", if errors == 1 { "" } else { "s" })?;
        self.diagnostics.iter().try_for_each(|diagnostic| write!(f, "\n\n{diagnostic}"))
    }
}

/// The same as `Display`, since this is what `main` prints for an error that it returns.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
