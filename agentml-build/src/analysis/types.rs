//! What kinds of value an expression can have.
