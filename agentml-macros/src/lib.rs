//! The procedural half of `agentml_runtime::agentml!`. Use it through that crate.

use std::path::{Path, PathBuf};
use std::{env, fs};

use agentml_build::__private::{Compilation, Module, await_file, generate, lock_path};
use agentml_build::{Diagnostic, Level};
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{LitStr, Token, Visibility};

mod keyword {
    syn::custom_keyword!(lenient);
}

/// `RUNTIME; [VISIBILITY mod NAME =] "FILE" [, lenient]`
struct Input {
    runtime: TokenTree,
    module: Option<Module>,
    file: LitStr,
    lenient: bool,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let runtime = input.parse()?;
        input.parse::<Token![;]>()?;
        let mut module = None;
        if input.peek(Token![pub]) || input.peek(Token![mod]) {
            let visibility: Visibility = input.parse()?;
            input.parse::<Token![mod]>()?;
            module =
                Some(Module { visibility: visibility.into_token_stream(), name: input.parse()? });
            input.parse::<Token![=]>()?;
        }
        let file = input.parse()?;
        let lenient = input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty();
        if lenient {
            input.parse::<keyword::lenient>()?;
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(Self { runtime, module, file, lenient })
    }
}

#[doc(hidden)]
#[proc_macro]
pub fn compile(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).map_or_else(syn::Error::into_compile_error, expand).into()
}

fn expand(Input { runtime, module, file, lenient }: Input) -> TokenStream {
    let module = module.unwrap_or_else(|| Module::named_after(Path::new(&file.value())));
    let path = match locate(&file) {
        Ok(path) => path,
        Err(error) => return failed(&module, &file, error.into_compile_error()),
    };
    let Compilation { output, diagnostics, files } = generate(&path, lenient, &module);
    watch_for_lock_file(&path);
    let messages = diagnostics.iter().map(|diagnostic| message(diagnostic, &file));
    let code = match output {
        Some(code) => quote!(#(#messages)* #code),
        None => failed(&module, &file, messages.collect()),
    };
    let files = files.iter().map(|file| file.to_string_lossy());
    quote! {
        macro_rules! __agentml_runtime {
            () => { use #runtime as __agentml; };
        }
        // These make Cargo build the crate again when one of the files changes.
        #(const _: &[u8] = ::core::include_bytes!(#files);)*
        #code
    }
}

/// Has Cargo build the crate again when the document gets a lock file. `build.rs` says how.
fn watch_for_lock_file(document: &Path) {
    let lock = lock_path(document);
    if let Some(out_dir) = option_env!("OUT_DIR").filter(|_| !lock.exists()) {
        // Where this fails, the lock file is found at the next edit, or when `agentml lock` writes it.
        _ = await_file(&Path::new(out_dir).join("awaited"), &lock);
    }
}

/// The errors, with a module whose missing items cause no more of them.
///
/// rustc does not report a path into a module that holds a `compile_error!`. Names that a glob would
/// have imported are excused only by a glob that fails, which is one more error.
fn failed(Module { visibility, name }: &Module, file: &LitStr, errors: TokenStream) -> TokenStream {
    let caller = file.span().unwrap().local_file().and_then(|path| fs::read_to_string(path).ok());
    match caller.is_some_and(|source| source.contains(&format!("{name}::*"))) {
        true => quote!(#errors #visibility mod #name { pub use self::did_not_compile::*; }),
        false => quote!(#visibility mod #name { #errors }),
    }
}

/// The file beside the calling file, else at the crate's root.
fn locate(file: &LitStr) -> syn::Result<PathBuf> {
    let caller = file.span().unwrap().local_file();
    let folders = caller.as_deref().and_then(Path::parent).map(Path::to_owned).into_iter();
    let candidates: Vec<_> = folders
        .chain(env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from))
        .map(|it| it.join(file.value()))
        .collect();
    candidates.iter().find(|path| path.is_file()).cloned().ok_or_else(|| {
        let message =
            format!("cannot find `{}` beside this file or at the crate's root", file.value());
        syn::Error::new(file.span(), message)
    })
}

/// Stable Rust has no diagnostics for macros, so a warning is the use of a deprecated item.
fn message(diagnostic: &Diagnostic, file: &LitStr) -> TokenStream {
    let text = diagnostic.to_string();
    match diagnostic.level() {
        Level::Error => {
            let text = text.strip_prefix("error").unwrap_or(&text);
            quote_spanned!(file.span()=> ::core::compile_error!(#text);)
        }
        Level::Warning => {
            let note = format!("\n{text}");
            quote_spanned! {file.span()=>
                const _: () = {
                    #[deprecated(note = #note)]
                    const AGENTML_WARNING: () = ();
                    AGENTML_WARNING
                };
            }
        }
    }
}
