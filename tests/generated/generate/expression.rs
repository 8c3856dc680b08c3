//! Random expressions from the native tier's subset.

use fastrand::Rng;

const COUNT: usize = 1500;
const CALL_COUNT: usize = 400;

#[rustfmt::skip]
const LEAVES: &[&str] = &[
    "0", "(-0)", "1", "2", "(-1)", "0.1", "2.5", "(-1.5)", "1e21", "1e-7", "123456789.125", "4294967297", "NaN", "Infinity",
    "''", "' '", "'0'", "'1'", "' 12 '", "'0x1f'", "'1e3'", "'.5'", "'-'", "'abc'", "'a,b'", "'b'", "'Straße'", "'$&'", "'length'",
    "true", "false", "null", "undefined", "[]", "[5]", "[1, 2]", "({})", "'[1, {\"a\": 2.50}]'",
    "unset", "count", "word", "flag", "list", "record", "typed", "record.a.c", "list[3]", "In('ready')", "Math.PI",
    "_event.data.whole", "_event.data.text", "_event.data.kind", "_event.data.maybe", "_event.data.inner?.ok",
    "_event.data.inner.ok", "_event.data.text.length", "_event.name",
    // Strings outside the Basic Multilingual Plane, where nothing cuts a pair in two.
    "'a😀b'.length", "'a😀b'.indexOf('b')", "'😀'.charCodeAt(1)", "('😀' < '\\uffff')", "'😀'.padStart(3, 'x').length",
];

/// Each `@` is an operand.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "@ + @", "@ + @", "@ + @ + @", "@ - @", "@ * @", "@ / @", "@ % @", "@ ** @", "@ & @", "@ | @", "@ ^ @", "@ << @", "@ >> @", "@ >>> @",
    "@ == @", "@ != @", "@ === @", "@ !== @", "@ < @", "@ <= @", "@ > @", "@ >= @", "@ && @", "@ || @", "@ ?? @", "@ in record",
    "!@", "-@", "+@", "~@", "typeof @", "void @", "@ ? @ : @", "`<${@}${@}>`", "[@, @]", "[...@, @]", "{a: @, [@]: 1}", "{...record, ...[@], b: @}",
    "@[@]", "@.length", "@?.length", "@?.a?.c", "@?.[0]", "@?.trim().length", "@ instanceof Array",
    "String(@)", "Number(@)", "Boolean(@)", "parseInt(@)", "parseInt(@, @)", "parseFloat(@)", "isNaN(@)", "isFinite(@)",
    "Number.isInteger(@)", "Number.isNaN(@)", "Number.isFinite(@)", "Array.isArray(@)",
    "Object.keys(@)", "Object.values(@)", "Object.entries(@)", "JSON.stringify(@)", "JSON.stringify([@, record], null, @)", "JSON.parse(@)",
    "Math.round(@)", "Math.floor(@)", "Math.ceil(@)", "Math.trunc(@)", "Math.abs(@)", "Math.sign(@)", "Math.sqrt(@)",
    "Math.min(@, @)", "Math.max(@, @)", "Math.pow(@, @)", "@.toString()", "Number(@).toFixed(@)", "@.hasOwnProperty(@)",
    "@.includes(@)", "@.indexOf(@)", "@.concat(@, @)", "@.slice(@)", "@.at(@)", "@.join(@)", "@.lastIndexOf(@)",
    "list.slice(@, @)", "list.indexOf(@, @)", "list.includes(@)", "[@, @].reverse()", "[@, @].join(@)",
    "String(@).slice(@, @)", "String(@).substring(@, @)", "String(@).substr(@, @)", "String(@).charAt(@)", "String(@).charCodeAt(@)",
    "String(@).split(@)", "String(@).split(@, @)", "String(@).startsWith(@, @)", "String(@).endsWith(@)", "String(@).indexOf(@, @)",
    "String(@).replace(@, @)", "String(@).replaceAll(@, @)", "String(@).toUpperCase()", "@.toLowerCase()", "@.trimStart()",
    "String(@).padStart(@ % 9, @)", "String(@).padEnd(7, @)", "String(@).repeat(@ % 4)",
];

/// `#` is the callback's body. `count` and `word` hide variables.
#[rustfmt::skip]
const CALLS: &[(&str, &[&str])] = &[
    ("some(x => #)", &["x"]), ("every((x, i) => #)", &["x", "i"]), ("find(count => #)", &["count"]),
    ("findIndex((y, i, all) => #)", &["y", "i", "all"]), ("filter((word, j) => #)", &["word", "j"]), ("map(() => #)", &[]),
    ("map((x, i, all) => #)", &["x", "i", "all"]), ("map(y => #).reverse()", &["y"]),
    ("reduce((sum, x) => #)", &["sum", "x"]), ("reduce((sum, y, j, all) => #, @)", &["sum", "y", "j", "all"]),
];
#[rustfmt::skip]
const ARRAYS: &[&str] = &[
    "list.", "list?.", "[@, @, @].", "[0, 1, 2.5].", "['a', '', '1'].", "[].", "Object.values(record).", "(@)?.",
];

pub fn expressions() -> Vec<String> {
    let mut rng = Rng::with_seed(262);
    let mut all: Vec<_> =
        (0..COUNT).map(|number| expression(&mut rng, 1 + number % 2, &[])).collect();
    all.extend((0..CALL_COUNT).map(|_| call(&mut rng, &[])));
    all
}

fn call(rng: &mut Rng, outer: &[&str]) -> String {
    let (array, (form, own)) = (ARRAYS[rng.usize(..ARRAYS.len())], CALLS[rng.usize(..CALLS.len())]);
    let parameters = [outer, own].concat();
    let body = match rng.usize(..4) {
        0 if parameters.len() < 5 => call(rng, &parameters),
        _ => expression(rng, 1, &parameters),
    };
    fill(&format!("{array}{form}"), rng, 0, outer).replace('#', &format!("({body})"))
}

fn expression(rng: &mut Rng, depth: usize, parameters: &[&str]) -> String {
    if depth > 0 {
        return fill(FORMS[rng.usize(..FORMS.len())], rng, depth - 1, parameters);
    }
    let leaves = if !parameters.is_empty() && rng.usize(..4) > 0 { parameters } else { LEAVES };
    leaves[rng.usize(..leaves.len())].to_owned()
}

fn fill(form: &str, rng: &mut Rng, depth: usize, parameters: &[&str]) -> String {
    let mut parts = form.split('@');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| format!("{text}({}){part}", expression(rng, depth, parameters)))
}
