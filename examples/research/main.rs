//! A model loops over two host tools, and ends with a typed final answer.
//!
//! ```sh
//! cargo run --release --example research -- "How many days of holiday do I get?"
//! ```

agentml_runtime::agentml!("research.aml");

use agentml_examples::{argument_or, with_model};
use agentml_runtime::{Call, HostError};
use research::{Init, Output, ReadPageArgs, ReadPageResult, SearchArgs, SearchResult, Session};

const PAGES: [(&str, &str); 3] = [
    ("Leave", "Everyone gets 28 days of holiday a year. Up to 5 unused days carry over."),
    ("Travel", "Book trains for journeys under four hours. Hotels may cost 180 euros a night."),
    ("Equipment", "A laptop is replaced after three years. Report a lost one within 24 hours."),
];

struct Handbook;

impl research::Host for Handbook {
    async fn search(&self, args: SearchArgs, _: Call) -> Result<SearchResult, HostError> {
        println!("search({:?})", args.keywords);
        let keywords = args.keywords.to_lowercase();
        let words =
            || keywords.split(|it: char| !it.is_alphanumeric()).filter(|word| word.len() > 3);
        let found = PAGES.iter().filter(|(title, text)| {
            words().any(|word| format!("{title} {text}").to_lowercase().contains(word))
        });
        Ok(SearchResult { titles: found.map(|(title, _)| title.to_string()).collect() })
    }

    async fn read_page(&self, args: ReadPageArgs, _: Call) -> Result<ReadPageResult, HostError> {
        println!("read_page({:?})", args.title);
        let (_, text) =
            PAGES.iter().find(|(title, _)| *title == args.title).ok_or("there is no such page")?;
        Ok(ReadPageResult { title: args.title, text: text.to_string() })
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let question = argument_or("How many days of holiday do I get?");
    let builder = Session::builder().host(Handbook).data(Init { question: Some(question) });
    let mut session = with_model(builder).await?.start().await?;
    while session.next().await?.is_some() {}

    match session.machine().output() {
        Some(Output::Answered { text, title }) => println!("{text} (see \"{title}\")"),
        Some(Output::Failed { reason }) => anyhow::bail!("the research failed: {reason}"),
        Some(Output::GaveUp) | None => println!("The handbook does not seem to say."),
    }
    Ok(())
}
