//! What the generated module is called.

use std::path::Path;

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::lower::names::field_name;

/// The name and visibility of a generated module.
#[derive(Debug, Clone)]
pub struct Module {
    /// As Rust, such as `pub(crate)`.
    pub visibility: TokenStream,
    /// Its name.
    pub name: Ident,
}

impl Module {
    /// A public module that is named after the stem of `path`.
    pub fn named_after(path: &Path) -> Self {
        let name = field_name(&path.file_stem().unwrap_or_default().to_string_lossy());
        Self { visibility: quote!(pub), name: Ident::new(&name, proc_macro2::Span::call_site()) }
    }
}
