//! Every schema says what its author meant, and some value can satisfy it.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap};
use std::ptr;

use serde_json::{Map, Value as Json};

use crate::diagnostic::{Code, Level, Report, closest};
use crate::resolve::schema::walk::{self, each};
use crate::resolve::schema::{SchemaId, Schemas};

/// Those of every draft, and OpenAPI's.
const KEYWORDS: &str = "$anchor $comment $defs $dynamicAnchor $dynamicRef $id $ref $schema additionalItems \
    additionalProperties allOf anyOf const contains contentEncoding contentMediaType contentSchema default \
    definitions dependencies dependentRequired dependentSchemas deprecated description discriminator else enum \
    example examples exclusiveMaximum exclusiveMinimum externalDocs format id if items maxContains maximum maxItems \
    maxLength maxProperties minContains minimum minItems minLength minProperties multipleOf not nullable oneOf \
    pattern patternProperties prefixItems properties propertyNames readOnly required then title type \
    unevaluatedItems unevaluatedProperties uniqueItems writeOnly xml";
/// What editors and generators write for their own use. Nobody takes these for constraints.
const TOOL_KEYWORDS: &str = "defaultSnippets deprecationMessage doNotSuggest enumDescriptions enumNames errorMessage \
    existingJavaType javaType markdownDescription markdownEnumDescriptions meta:enum patternErrorMessage \
    propertyOrder propertyOrdering tsAdditionalProperties tsEnumNames tsType";
const FORMATS: &str = "binary byte date date-time duration email hostname idn-email idn-hostname ipv4 ipv6 iri \
    iri-reference json-pointer password regex relative-json-pointer time uri uri-reference uri-template uuid";
const SHORTHANDS: [(&str, &str); 4] =
    [("min", "minimum"), ("max", "maximum"), ("regex", "pattern"), ("desc", "description")];
const BOUNDS: [(&str, &str, &str); 7] = [
    ("number", "minimum", "maximum"),
    ("number", "exclusiveMinimum", "maximum"),
    ("number", "minimum", "exclusiveMaximum"),
    ("number", "exclusiveMinimum", "exclusiveMaximum"),
    ("string", "minLength", "maxLength"),
    ("array", "minItems", "maxItems"),
    ("object", "minProperties", "maxProperties"),
];

pub(in crate::check) fn check(schemas: &Schemas, report: &mut Report) {
    for (id, bundle) in schemas.iter().enumerate() {
        let all = walk::subschemas(&bundle.json);
        let wholes = LazyCell::new(|| Wholes::of(&all, &bundle.json));
        for (pointer, schema) in &all {
            check_keywords(schemas, id, pointer, schema, report);
            let mut required = each(schema.get("required")).iter().filter_map(Json::as_str);
            if required.any(|name| schema["properties"].get(name).is_none()) {
                check_required(schemas, id, pointer, schema, &wholes.around(schema), report);
            }
            if let Some(reason) = contradiction(schema, &bundle.json)
                .filter(|_| !pointer.ends_with("/not") && !pointer.ends_with("/if"))
                .filter(|_| !(walk::is_never(schema) && may_be_never(pointer, &bundle.json)))
            {
                report
                    .error(
                        Code::Unsatisfiable,
                        schemas.place(id, pointer),
                        format!("no value can satisfy this schema: {reason}"),
                    )
                    .allowed_at(bundle.span);
            }
        }
    }
}

/// A branch, or a definition that is merged into others, may require what those declare.
struct Wholes<'a> {
    all: Vec<Whole<'a>>,
    /// For each schema, the positions in `all` of those that it is merged into, itself included.
    by_part: HashMap<*const Json, Vec<usize>>,
}

/// A schema together with all that is merged into it.
struct Whole<'a> {
    declared: BTreeSet<&'a str>,
    is_map: bool,
}

impl<'a> Wholes<'a> {
    fn of(subschemas: &[(String, &'a Json)], root: &'a Json) -> Self {
        let mut wholes = Self { all: Vec::new(), by_part: HashMap::new() };
        for (position, (_, schema)) in subschemas.iter().enumerate() {
            let mut whole = Whole { declared: BTreeSet::new(), is_map: false };
            for part in walk::applying(schema, root) {
                wholes.by_part.entry(part).or_default().push(position);
                let properties = part["properties"].as_object().into_iter().flat_map(Map::keys);
                whole.declared.extend(properties.map(String::as_str));
                whole.is_map |= part.get("patternProperties").is_some()
                    || part["additionalProperties"].is_object();
            }
            wholes.all.push(whole);
        }
        wholes
    }

    fn around(&self, part: &Json) -> Vec<&Whole<'a>> {
        let positions = self.by_part.get(&ptr::from_ref(part)).into_iter().flatten();
        positions.map(|&position| &self.all[position]).collect()
    }
}

fn check_keywords(
    schemas: &Schemas,
    id: SchemaId,
    pointer: &str,
    schema: &Json,
    report: &mut Report,
) {
    // Generators name the width of a number, or the pattern that they have written beside it.
    let is_label = schema.get("pattern").is_some()
        || each(schema.get("type")).iter().any(|it| walk::type_named(it) == Some("number"));
    if let Some(format) = schema["format"].as_str().filter(|it| !is_label && !lists(FORMATS, it)) {
        report
            .warning(
                Code::UnknownKeyword,
                schemas.place(id, &format!("{pointer}/format")),
                format!("`{format}` is not a known format, so it checks nothing"),
            )
            .suggest(format, FORMATS.split(' '))
            .allowed_at(schemas[id].span);
    }
    let keys = schema.as_object().into_iter().flat_map(Map::keys);
    let is_known =
        |key: &str| key.starts_with("x-") || lists(KEYWORDS, key) || lists(TOOL_KEYWORDS, key);
    for key in keys.filter(|key| !is_known(key)) {
        let shorthand = SHORTHANDS.iter().find(|(short, _)| short == key).map(|(_, whole)| *whole);
        // A short word is near some keyword by chance, and tools make their own by adding to one.
        let is_slip = |keyword: &&str| {
            let (key, keyword) = (key.to_lowercase(), keyword.to_lowercase());
            key.len() > 3 && (key.len() < keyword.len() + 2 || !key.contains(&keyword))
        };
        let meant = shorthand.or(closest(key, KEYWORDS.split(' ')).filter(is_slip));
        let level = if meant.is_some() { Level::Error } else { Level::Warning };
        let message = format!("`{key}` is not a keyword of JSON Schema, so it checks nothing");
        let place = schemas.place_of_key(id, &walk::child_pointer(pointer, key));
        let finding =
            report.add(level, Code::UnknownKeyword, place, message).allowed_at(schemas[id].span);
        match meant {
            Some(keyword) => finding.did_you_mean(key, keyword),
            None => finding.help(
                "a field belongs under `properties`, and a keyword of your own starts with `x-`",
            ),
        };
    }
}

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

/// Whether the schema at `pointer` may rule out every value on purpose, as zod's does for `undefined`.
fn may_be_never(pointer: &str, root: &Json) -> bool {
    let mut steps = pointer.rsplitn(3, '/');
    let [last, keyword, owner] = [(); 3].map(|()| steps.next().unwrap_or_default());
    let is_required = |owner: &Json| each(owner.get("required")).iter().any(|it| it == last);
    match keyword {
        "anyOf" | "oneOf" | "patternProperties" => true,
        "properties" => !root.pointer(owner).is_some_and(is_required),
        _ => {
            matches!(last, "additionalProperties" | "items" | "then" | "else")
                || last.starts_with("unevaluated")
        }
    }
}

fn check_required(
    schemas: &Schemas,
    id: SchemaId,
    pointer: &str,
    schema: &Json,
    around: &[&Whole<'_>],
    report: &mut Report,
) {
    let declared = || around.iter().flat_map(|whole| whole.declared.iter().copied());
    for (index, name) in each(schema.get("required")).iter().filter_map(Json::as_str).enumerate() {
        if around.iter().any(|whole| whole.is_map || whole.declared.contains(name)) {
            continue;
        }
        let is_forbidden = schema.get("additionalProperties") == Some(&Json::Bool(false));
        let level = if is_forbidden || closest(name, declared()).is_some() {
            Level::Error
        } else {
            Level::Warning
        };
        let place = schemas.place(id, &format!("{pointer}/required/{index}"));
        report
            .add(
                level,
                Code::RequiredProperty,
                place,
                format!("`{name}` is required, but is not among the `properties`"),
            )
            .help("declare it there, or take it out of `required`")
            .suggest(name, declared())
            .allowed_at(schemas[id].span);
    }
}

fn contradiction(schema: &Json, root: &Json) -> Option<String> {
    let parts = walk::conjoined(schema, root);
    let numbers = |keyword| parts.iter().filter_map(move |part| part.get(keyword)?.as_f64());
    let allows = |kind: &str| {
        parts
            .iter()
            .filter_map(|part| part.get("type"))
            .all(|types| each(Some(types)).iter().any(|it| walk::type_named(it) == Some(kind)))
    };
    let types: Vec<_> = ["null", "boolean", "number", "string", "array", "object"]
        .into_iter()
        .filter(|kind| allows(kind))
        .collect();
    if types.is_empty() {
        return Some("its parts want different types".to_owned());
    }
    let is_integer = parts.iter().any(|part| part.get("type").is_some_and(|it| it == "integer"));
    for (_, low, high) in
        BOUNDS.into_iter().filter(|(kind, ..)| types.len() == 6 || types == [*kind])
    {
        let Some((from, to)) = numbers(low).reduce(f64::max).zip(numbers(high).reduce(f64::min))
        else {
            continue;
        };
        let [open_below, open_above] = [low, high].map(|keyword| keyword.starts_with("exclusive"));
        let is_empty = match is_integer {
            true => {
                (if open_below { from.floor() + 1.0 } else { from.ceil() })
                    > (if open_above { to.ceil() - 1.0 } else { to.floor() })
            }
            false => from > to || (from == to && (open_below || open_above)),
        };
        if is_empty {
            return Some(format!("nothing lies between `{low}` {from} and `{high}` {to}"));
        }
    }
    if parts.iter().any(|part| part.is_object() && walk::is_never(part)) {
        return Some("its `not` excludes everything".to_owned());
    }
    let mut required =
        parts.iter().flat_map(|part| each(part.get("required"))).filter_map(Json::as_str);
    if let Some(name) =
        required.find(|name| parts.iter().any(|part| part["properties"][name] == false))
    {
        return Some(format!("`{name}` is both required and forbidden"));
    }
    let values = parts.iter().find_map(|part| walk::values(part.as_object()?))?;
    let validator = crate::resolve::schema::validator_of_part(schema, root)?;
    (!values.iter().any(|value| validator.is_valid(value)))
        .then(|| "none of its `enum` or `const` values fits the rest of it".to_owned())
}
