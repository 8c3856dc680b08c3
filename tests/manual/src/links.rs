//! Every relative link leads to a file, and to a heading in it if it names one.

use std::path::Path;

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::page::{self, Page};

/// These link into the manual from outside it.
const OTHERS: [&str; 3] = ["CHANGELOG.md", "CONTRIBUTING.md", "examples/support_service/README.md"];

#[test]
fn every_relative_link_resolves() {
    let mut pages = page::all().unwrap();
    pages.extend(OTHERS.map(|file| Page::read(&page::repository().join(file)).unwrap()));
    let broken: Vec<_> = pages
        .iter()
        .flat_map(|page| {
            broken_links(page).into_iter().map(|link| format!("{}: {link}", page.path.display()))
        })
        .collect();
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let text = "# A call's `way`\n\n[a](#a-calls-way) [b](#way) [c](docs) [d](gone.md) \
                [e](README.md#licence) [f](README.md#gone) [g](https://example.com/gone)";
    let page = Page::new(&page::repository().join("page.md"), text);
    assert_eq!(broken_links(&page), ["#way", "gone.md", "README.md#gone"]);
}

fn broken_links(page: &Page) -> Vec<String> {
    let links = page.parse().filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    links.filter(|link| !link.contains("://") && !resolves(page, link)).map(String::from).collect()
}

fn resolves(page: &Page, link: &str) -> bool {
    let folder = page.path.parent().unwrap_or(Path::new(""));
    match link.split_once('#') {
        None => folder.join(link).exists(),
        Some(("", anchor)) => has_anchor(page, anchor),
        Some((file, anchor)) => {
            Page::read(&folder.join(file)).is_ok_and(|target| has_anchor(&target, anchor))
        }
    }
}

fn has_anchor(page: &Page, anchor: &str) -> bool {
    let mut heading = String::new();
    for event in page.parse() {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading.push_str(&text),
            Event::End(TagEnd::Heading(_)) if anchor_of(&heading) == anchor => return true,
            _ => {}
        }
    }
    false
}

/// As GitHub makes it.
fn anchor_of(heading: &str) -> String {
    let is_kept = |letter: &char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
    heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()
}
