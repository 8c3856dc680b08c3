//! What `agentml check --explain-policies` prints.

use std::io::{self, Write};

use agentml_build::__private::{Reviewed, ReviewedRoute};

pub(crate) fn print(functions: &[Reviewed], out: &mut impl Write) -> io::Result<()> {
    if functions.is_empty() {
        writeln!(out, "It calls no function and has no tool.\n")?;
    }
    for function in functions {
        writeln!(out, "{}", function.name)?;
        field(out, 2, "Proved", &function.policies, "no policy names it")?;
        field(out, 2, "Limits", &function.limits, "none")?;
        function.routes.iter().try_for_each(|route| print_route(route, out))?;
        writeln!(out)?;
    }
    Ok(())
}

fn print_route(route: &ReviewedRoute, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "  In the state {} ({}:{})", route.state, route.file, route.line)?;
    field(out, 4, "Caused by", &route.caused_by, "nothing")?;
    field(out, 4, "Checks", &route.checks, "none")?;
    field(out, 4, "Allowed by", &route.approvals, "nobody is asked")?;
    let reached = |names: &[String], how: &str| {
        (!names.is_empty()).then(|| format!("reaches {}{how}", names.join(", ")))
    };
    let reached = [
        reached(&route.untrusted, ""),
        reached(&route.cleared, " only past an approval or a check"),
    ];
    field(
        out,
        4,
        "Untrusted text",
        &Vec::from_iter(reached.into_iter().flatten()),
        "reaches no argument",
    )
}

/// A label, and then each value on a line of its own, all in one column.
fn field(
    out: &mut impl Write,
    indent: usize,
    label: &str,
    values: &[String],
    if_none: &str,
) -> io::Result<()> {
    const COLUMN: usize = 20;
    let label = format!("{:indent$}{label}:", "");
    writeln!(out, "{label:COLUMN$}{}", values.first().map_or(if_none, String::as_str))?;
    values.iter().skip(1).try_for_each(|value| writeln!(out, "{:COLUMN$}{value}", ""))
}
