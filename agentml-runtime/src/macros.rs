//! The two ways to bring a compiled chart into a crate.
//!
//! Both define `__agentml_runtime!`, through which generated code finds this crate under any name.

/// Compiles an AgentML document into a module.
///
/// ```text
/// agentml!("refund.aml");                          // pub mod refund
/// agentml!(pub(crate) mod old = "a.scxml", lenient);
/// ```
///
/// The file is looked for beside the calling file, then at the crate's root. `lenient` turns code that
/// SCXML lets fail at run time from an error into a warning.
#[cfg(feature = "macros")]
#[macro_export]
macro_rules! agentml {
    ($($input:tt)*) => {
        $crate::__private::compile! { $crate; $($input)* }
    };
}

/// Brings in the module that `agentml_build::compile` wrote in `build.rs`, by its file's stem.
///
/// ```text
/// include_agent!("refund");                        // pub mod refund
/// ```
#[macro_export]
macro_rules! include_agent {
    ($stem:literal) => {
        macro_rules! __agentml_runtime {
            () => {
                use $crate as __agentml;
            };
        }
        ::core::include!(::core::concat!(::core::env!("OUT_DIR"), "/agentml/", $stem, ".rs"));
    };
}

#[cfg(feature = "session")]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_if_session {
    ($($item:tt)*) => { $($item)* };
}

#[cfg(not(feature = "session"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_if_session {
    ($($item:tt)*) => {};
}

#[cfg(feature = "script")]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_script {
    ($error:literal; $($item:tt)*) => { $($item)* };
}

#[cfg(not(feature = "script"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_script {
    ($error:literal; $($item:tt)*) => {
        ::core::compile_error!($error);
    };
}

#[cfg(feature = "memory")]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_memory {
    ($error:literal) => {};
}

#[cfg(not(feature = "memory"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_memory {
    ($error:literal) => {
        ::core::compile_error!($error);
    };
}

#[cfg(feature = "mcp")]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_mcp {
    ($error:literal) => {};
}

#[cfg(not(feature = "mcp"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_mcp {
    ($error:literal) => {
        ::core::compile_error!($error);
    };
}

#[cfg(feature = "http")]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_http {
    ($error:literal) => {};
}

#[cfg(not(feature = "http"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __agentml_require_http {
    ($error:literal) => {
        ::core::compile_error!($error);
    };
}
