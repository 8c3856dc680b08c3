//! A file of schemas that is made from Rust types.

use std::path::Path;
use std::{any, fs, io};

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value as Json, json};

/// Writes the schemas of your own types, each with an `x-rust-type`, so that a document can use them.
///
/// A type `Order` is at `#/$defs/Order` in the file.
///
/// ```no_run
/// use agentml_runtime::testing::SchemaFile;
///
/// #[derive(schemars::JsonSchema)]
/// pub struct Order {
///     pub cents: u32,
/// }
///
/// // In a test:
/// SchemaFile::new().with::<Order>().refresh("src/types.json").unwrap();
/// ```
#[derive(Debug)]
#[must_use = "nothing is written until `refresh` is called"]
pub struct SchemaFile {
    generator: SchemaGenerator,
    /// The name of each type's definition, and its path.
    types: Vec<(String, String)>,
}

impl SchemaFile {
    /// A file with no types yet.
    pub fn new() -> Self {
        Self { generator: SchemaSettings::draft2020_12().into_generator(), types: Vec::new() }
    }

    /// Adds `T`, under the path where it is defined.
    pub fn with<T: JsonSchema>(self) -> Self {
        self.with_path::<T>(any::type_name::<T>())
    }

    /// Adds `T` under another path, such as `shop::Order`: that of a re-export if its module is private,
    /// or of an alias if it is generic.
    pub fn with_path<T: JsonSchema>(mut self, path: &str) -> Self {
        let schema = self.generator.subschema_for::<T>().to_value();
        let definitions = self.generator.definitions_mut();
        // schemars numbers a name that is taken, and does not define a simple type at all.
        let defined = schema["$ref"].as_str().and_then(|it| it.strip_prefix("#/$defs/"));
        let name =
            match defined.filter(|name| !T::inline_schema() && definitions.contains_key(*name)) {
                Some(name) => name.to_owned(),
                None if T::inline_schema() => path.rsplit("::").next().unwrap_or(path).to_owned(),
                None => T::schema_name().into_owned(),
            };
        definitions.entry(&name).or_insert(schema);
        self.types.push((name, path.to_owned()));
        self
    }

    /// Makes sure that the file at `path` has these schemas. Its layout does not matter.
    ///
    /// # Errors
    ///
    /// If the file was missing or stale. It has then been written, so the next run passes.
    /// Also if it cannot be written, or a type is generic or has the name of another.
    pub fn refresh(self, path: impl AsRef<Path>) -> io::Result<()> {
        let (path, wanted) = (path.as_ref(), self.into_json()?);
        let found = fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if found.as_ref() == Some(&wanted) {
            return Ok(());
        }
        let file = path.display();
        fs::write(path, format!("{wanted:#}\n")).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {file}: {error}"))
        })?;
        Err(io::Error::other(format!(
            "{file} did not match its Rust types, and has been written again: review and commit it"
        )))
    }

    fn into_json(mut self) -> io::Result<Json> {
        let mut definitions = self.generator.take_definitions(true);
        let refuse = |message: String| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        for (name, path) in self.types {
            let Some((first, _)) = path.split_once("::").filter(|_| !path.contains('<')) else {
                return refuse(format!(
                    "`{path}` is not a plain path: give an alias of it to `with_path`"
                ));
            };
            let keyword = match first {
                "crate" => json!({"path": path}),
                _ => json!({"crate": first, "version": "*", "path": path}),
            };
            let definition = definitions.entry(&name).or_insert(Json::Null);
            if !definition.is_object() {
                *definition = json!({"allOf": [definition]});
            }
            if definition.get("x-rust-type").is_some_and(|known| *known != keyword) {
                return refuse(format!("`{path}` and another type are both called `{name}`"));
            }
            definition["x-rust-type"] = keyword;
        }
        Ok(json!({"$schema": self.generator.settings().meta_schema, "$defs": definitions}))
    }
}

impl Default for SchemaFile {
    fn default() -> Self {
        Self::new()
    }
}
