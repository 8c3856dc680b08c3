//! Images and PDFs for a model.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// The base64 of 10 MiB.
const MAX_DATA_BYTES: usize = 13_981_016;
const MAX_ATTACHMENTS: usize = 20;

/// An image or a PDF. In JSON it is `{media_type, data}` or `{media_type, url}`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// Such as `image/png` or `application/pdf`.
    pub media_type: String,
    /// Its bytes, or where they are.
    #[serde(flatten)]
    pub content: AttachmentContent,
}

/// The two ways to give an [`Attachment`].
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentContent {
    /// Its bytes in base64.
    Data(String),
    /// An HTTP or HTTPS URL, which the provider fetches.
    Url(String),
}

impl Attachment {
    /// One whose bytes are `data`, in base64.
    pub fn base64(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), content: AttachmentContent::Data(data.into()) }
    }

    /// One that the provider fetches from `url`.
    pub fn url(media_type: impl Into<String>, url: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), content: AttachmentContent::Url(url.into()) }
    }

    /// The attachments in a value that is one, a list of them, or `null`.
    pub(crate) fn list(json: Json) -> Result<Vec<Self>, String> {
        let items = match json {
            Json::Null => Vec::new(),
            Json::Array(items) => items,
            one => vec![one],
        };
        let all: Vec<Self> = serde_json::from_value(items.into())
            .map_err(|_| "an attachment is `{media_type, data}` or `{media_type, url}`")?;
        Self::check(&all).map(|()| all)
    }

    pub(crate) fn check(all: &[Self]) -> Result<(), String> {
        if all.len() > MAX_ATTACHMENTS {
            return Err(format!("there are more than {MAX_ATTACHMENTS} attachments"));
        }
        let mut flaws = (1..).zip(all).filter_map(|(number, own)| Some((number, own.flaw()?)));
        flaws.next().map_or(Ok(()), |(number, flaw)| Err(format!("attachment {number} {flaw}")))
    }

    fn flaw(&self) -> Option<&'static str> {
        let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"+-./".contains(&byte);
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/".contains(&byte);
        match &self.content {
            _ if self.media_type.len() > 100 || !self.media_type.bytes().all(is_token) => {
                Some("has a `media_type` that is not like `image/png`")
            }
            AttachmentContent::Data(data) if data.len() > MAX_DATA_BYTES => {
                Some("is larger than 10 MiB")
            }
            AttachmentContent::Data(data)
                if data.is_empty() || !data.trim_end_matches('=').bytes().all(is_base64) =>
            {
                Some("has `data` that is not base64 on one line")
            }
            AttachmentContent::Url(url)
                if !["http://", "https://"].iter().any(|scheme| url.starts_with(scheme)) =>
            {
                Some("has a `url` that is not HTTP or HTTPS")
            }
            _ => None,
        }
    }

    #[cfg(feature = "http")]
    pub(crate) fn is_image(&self) -> bool {
        matches!(&*self.media_type, "image/png" | "image/jpeg" | "image/webp" | "image/gif")
    }

    #[cfg(feature = "http")]
    pub(crate) fn is_pdf(&self) -> bool {
        self.media_type == "application/pdf"
    }

    pub(crate) fn size(&self) -> usize {
        let (AttachmentContent::Data(text) | AttachmentContent::Url(text)) = &self.content;
        text.len()
    }

    /// The note that stands in for it where it cannot be shown.
    pub(crate) fn absence(&self) -> String {
        format!("A file of the type {} was attached, and cannot be shown to you.", self.media_type)
    }
}

/// Leaves out the content.
impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attachment").field("media_type", &self.media_type).finish_non_exhaustive()
    }
}
