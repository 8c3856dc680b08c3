//! The lints that generated code is excused from. Each one that is named here cannot be under `#![forbid]`
//! in the user's crate, so no more are named than it takes.

use proc_macro2::TokenStream;
use quote::quote;

/// rustc reports nothing in the output of another crate's macro, and clippy little.
pub(super) fn in_any_module() -> TokenStream {
    quote! {
        #[allow(rustdoc::all, clippy::all, clippy::pedantic, clippy::nursery)]
        #[allow(clippy::disallowed_script_idents, clippy::partial_pub_fields, clippy::pub_use)]
    }
}

/// A file that is included counts as the user's own code.
pub(crate) fn in_a_file() -> TokenStream {
    quote! {
        #[allow(
            warnings, dead_code, missing_copy_implementations, non_camel_case_types, non_snake_case,
            unreachable_patterns, unreachable_pub, unused_braces, unused_imports, unused_mut, unused_parens,
            unused_qualifications, unused_variables, variant_size_differences
        )]
        #[allow(
            clippy::absolute_paths, clippy::arbitrary_source_item_ordering, clippy::as_conversions,
            clippy::doc_paragraphs_missing_punctuation, clippy::empty_structs_with_brackets,
            clippy::exhaustive_enums, clippy::exhaustive_structs, clippy::implicit_return,
            clippy::min_ident_chars, clippy::missing_docs_in_private_items,
            clippy::missing_inline_in_public_items, clippy::missing_trait_methods,
            clippy::module_name_repetitions, clippy::needless_raw_strings, clippy::non_ascii_literal,
            clippy::pattern_type_mismatch, clippy::pub_with_shorthand, clippy::question_mark_used,
            clippy::shadow_reuse, clippy::single_call_fn, clippy::single_char_lifetime_names,
            clippy::std_instead_of_alloc, clippy::std_instead_of_core, clippy::unreachable,
            clippy::unseparated_literal_suffix, clippy::wildcard_enum_match_arm
        )]
    }
}
