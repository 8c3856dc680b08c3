//! What a reference leads to.
//!
//! URIs and the standard's own schemas come from `referencing`. Its registry would need every file before any
//! reference is followed, does not look inside an OpenAPI document, and cannot say where a part was written.

use percent_encoding::percent_decode_str;
use referencing::uri;
use serde_json::{Map, Value as Json};

use super::files::{Files, Origin};
use super::identifiers::{RECURSIVE, ancestors};
use crate::diagnostic::{Code, Report};
use crate::parse::syntax::Document;
use crate::source::{FileId, Sources, Span, Text, is_remote};

pub(super) struct Resolver<'a> {
    pub(super) files: &'a mut Files,
    pub(super) document: &'a Document,
    pub(super) sources: &'a mut Sources,
    pub(super) report: &'a mut Report,
}

impl Resolver<'_> {
    pub(super) fn origin_of_attribute(&mut self, text: &Text) -> Option<Origin> {
        let origin = match text.as_str().starts_with('{') {
            true => Origin::root(self.files.add_inline(text, self.report)?),
            false => self.find(text.as_str(), None, &|_| text.span())?,
        };
        Some(self.files.entered(origin, 0))
    }

    /// The schema that `keyword`, which is one of the three kinds of reference, leads to from `place`.
    pub(super) fn follow(
        &mut self,
        keyword: &str,
        reference: &str,
        place: &Origin,
    ) -> Option<Origin> {
        let span = |files: &Files| files.span(place);
        let (target, anchor) = match keyword {
            "$recursiveRef" => self.recursive_target(place),
            _ => {
                let target = self.find(reference, Some(place), &span)?;
                let name = reference.rsplit_once('#').map(|(_, name)| name);
                let is_dynamic = keyword == "$dynamicRef"
                    && self.files.get(&target)?["$dynamicAnchor"].as_str() == name;
                (target, name.filter(|_| is_dynamic))
            }
        };
        let outermost = anchor.and_then(|name| self.files.bound(place.scope, name));
        Some(self.files.entered(outermost.unwrap_or(target), place.scope))
    }

    /// In an OpenAPI document the schema with the anchor is meant, although it has no `$id` to make it a root.
    fn recursive_target(&self, place: &Origin) -> (Origin, Option<&'static str>) {
        let text = &self.files.texts[place.text];
        let root = &*text.identifiers().around(&place.pointer).pointer;
        let has_anchor = |pointer: &&str| {
            text.json.pointer(pointer).is_some_and(|it| it["$recursiveAnchor"] == true)
        };
        let is_component = place.pointer[root.len()..].starts_with("/components/");
        let component = ancestors(&place.pointer).find(has_anchor).filter(|_| is_component);
        let target = component.unwrap_or(root);
        (Origin::root(place.text).join(target), has_anchor(&target).then_some(RECURSIVE))
    }

    /// What `reference` means at the place `from` in a schema, or else in an attribute of the document.
    fn find(
        &mut self,
        reference: &str,
        from: Option<&Origin>,
        place: &dyn Fn(&Files) -> Span,
    ) -> Option<Origin> {
        let (target, fragment) = match (reference.split_once('#'), reference.split_once(":/")) {
            (Some(parts), _) => parts,
            (None, Some((prefix, _))) if !is_remote(reference) && prefix != "file" => {
                reference.split_at(prefix.len() + 1)
            }
            (None, _) => (reference, ""),
        };
        let fragment = percent_decode_str(fragment).decode_utf8_lossy();
        let base = self.resource(target, from, place)?;
        let inside = |base: &Origin| {
            let origin = match &*fragment {
                "" | "/" => base.clone(),
                pointer if pointer.starts_with('/') => base.join(pointer),
                anchor => {
                    let resource = self.files.texts[base.text].identifiers().at(&base.pointer)?;
                    Origin::root(base.text).join(resource.anchors.get(anchor)?)
                }
            };
            self.files.get(&origin).filter(|it| it.is_object() || it.is_boolean()).map(|_| origin)
        };
        // Generators put an `$id` on a definition, and still point from the root of its file.
        let in_file = || inside(&Origin::root(base.text)).filter(|_| target.is_empty());
        if let Some(origin) = inside(&base).or_else(in_file) {
            return Some(origin);
        }
        let (parent, last) = fragment.rsplit_once('/').unwrap_or_default();
        let siblings = self.files.get(&base.join(parent)).and_then(Json::as_object);
        let message = format!("`{reference}` does not point to a schema");
        self.report
            .error(Code::SchemaReference, place(self.files), message)
            .suggest(last, siblings.into_iter().flat_map(Map::keys).map(String::as_str));
        None
    }

    /// The root of what `target` names: a schema by its `$id`, one of the standard's, an import or a file.
    fn resource(
        &mut self,
        target: &str,
        from: Option<&Origin>,
        place: &dyn Fn(&Files) -> Span,
    ) -> Option<Origin> {
        let Some(from) = from else {
            let span = place(self.files);
            let text = self.files.standard(target, span).or_else(|| self.open(target, None, span));
            return text.map(Origin::root);
        };
        let identifiers = self.files.texts[from.text].identifiers();
        let around = identifiers.around(&from.pointer);
        let resolved = uri::resolve_against(&around.uri.borrow(), target);
        let uri = resolved.map_or_else(|_| target.to_owned(), |uri| uri.to_string());
        if let Some(own) = if target.is_empty() { Some(around) } else { identifiers.named(&uri) } {
            return Some(Origin::root(from.text).join(&own.pointer));
        }
        // Files that are published side by side are kept side by side.
        let home = identifiers.root().uri.as_str();
        let sibling = home.rfind('/').and_then(|slash| uri.strip_prefix(&home[..=slash]));
        let (sibling, span) = (sibling.map(str::to_owned), place(self.files));
        if let Some(text) = self.files.standard(&uri, span) {
            return Some(Origin::root(text));
        }
        let is_there = |path: &&str| {
            let path = percent_decode_str(path).decode_utf8_lossy();
            self.sources.exists(&self.sources.locate(span.file, &path))
        };
        let is_absolute = is_remote(target) || target.starts_with("urn:");
        match sibling.as_deref().filter(is_there) {
            Some(path) => self.open(path, Some(from.text), span).map(Origin::root),
            None if is_absolute && let Some(found) = self.imported(&uri) => Some(found),
            None => self.open(target, Some(from.text), span).map(Origin::root),
        }
    }

    /// The schema with this `$id` in one of the files that the document imports.
    fn imported(&mut self, uri: &str) -> Option<Origin> {
        self.document.imports.iter().find_map(|(_, path)| {
            let file = self.sources.locate(self.document.file, path.as_str());
            let file = Some(file).filter(|file| self.sources.exists(file))?;
            let text = self.files.open(&file, path.span(), self.sources, self.report)?;
            Some(Origin::root(text).join(&self.files.texts[text].identifiers().named(uri)?.pointer))
        })
    }

    /// The schema text that `target` names: an import's prefix, or a path.
    fn open(&mut self, target: &str, within: Option<usize>, span: Span) -> Option<usize> {
        let external = within.map(|text| &self.files.texts[text]).filter(|text| !text.is_inline);
        let imports = if external.is_some() { &[][..] } else { &self.document.imports };
        let prefix = if target.is_empty() { "spec" } else { target.trim_end_matches(':') };
        let (path, from, span): (&str, FileId, Span) = match imports
            .iter()
            .rfind(|(name, _)| name == prefix)
        {
            Some((_, path)) => (path.as_str(), self.document.file, path.span()),
            None if external.is_none() && (target.ends_with(':') || !target.contains('.')) => {
                self.report
                    .error(Code::SchemaReference, span, format!("no schema file is imported as `{prefix}`"))
                    .help(format!(r#"add use:{prefix}="FILE.json" to the root element, or write the schema here, starting with `{{`"#))
                    .suggest(prefix, imports.iter().map(|(name, _)| name.as_str()));
                return None;
            }
            None => {
                (target, external.map_or(self.document.file, |text| text.text.span().file), span)
            }
        };
        if is_remote(path) {
            self.report
                .error(Code::SchemaReference, span, format!("`{path}` is not fetched: a build never reads from the network"))
                .help("download the file, keep the copy beside this one, and import it or name it by its relative path");
            return None;
        }
        let literal = self.sources.locate(from, path);
        let decoded = self.sources.locate(from, &percent_decode_str(path).decode_utf8_lossy());
        self.files.open(
            if within.is_some() { &decoded } else { &literal },
            span,
            self.sources,
            self.report,
        )
    }
}
