//! An answer for a person to read: in brief on a terminal, and in full as one HTML file.
//!
//! Everything in a [`Page`] is plain text. Each writer escapes it for its own medium.

mod chart;
mod html;
mod scale;
mod text;
mod words;

pub use chart::{Axis, Chart, Mark, Series};
pub use scale::Spacing;
pub use words::{counted, dollars, grouped, printable, rounded};

#[derive(Default)]
pub struct Page {
    pub title: String,
    /// One sentence, or nothing if the summary speaks for itself.
    pub answer: String,
    /// What the reader must know before acting on the answer.
    pub cautions: Vec<String>,
    /// What backs the answer. A terminal shows no more than this.
    pub summary: Vec<Block>,
    pub sections: Vec<Section>,
    pub assumptions: Vec<Fact>,
}

/// A label and its value.
pub type Fact = (&'static str, String);

pub struct Section {
    pub heading: &'static str,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Text(String),
    Facts(Vec<Fact>),
    Table(Table),
    Charts(Vec<Chart>),
    /// Blocks that belong together, as a table and its caption do. No blank line parts them.
    Group(Vec<Block>),
}

/// The first column names the rows, and the others hold figures.
pub struct Table {
    /// A line above the header, which names groups of columns. Most tables have none.
    pub groups: Vec<String>,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many of the last columns hold words, and so are not aligned as figures.
    pub prose_columns: usize,
}

impl Page {
    /// A page that is all summary.
    pub fn of(summary: Vec<Block>) -> Page {
        Page { summary, ..Page::default() }
    }

    /// Replaces every text, but for the fixed labels of facts and headings of sections.
    pub fn map_text(mut self, map: impl Fn(&str) -> String) -> Page {
        let mut texts = vec![&mut self.title, &mut self.answer];
        texts.extend(&mut self.cautions);
        texts.extend(self.assumptions.iter_mut().map(|(_, value)| value));
        let sections = self.sections.iter_mut().flat_map(|section| &mut section.blocks);
        texts.extend(self.summary.iter_mut().chain(sections).flat_map(Block::texts));
        texts.into_iter().for_each(|text| *text = map(text));
        self
    }
}

impl Block {
    pub fn table(
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Block {
        Block::Table(Table::new(header, rows))
    }

    /// Lines that no blank line parts.
    pub fn lines(lines: impl IntoIterator<Item = String>) -> Block {
        Block::Group(lines.into_iter().map(Block::Text).collect())
    }

    /// The block, with a sentence directly above it.
    pub fn under(self, caption: impl Into<String>) -> Block {
        Block::Group(vec![Block::Text(caption.into()), self])
    }

    fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Block::Text(text) => vec![text],
            Block::Facts(facts) => facts.iter_mut().map(|(_, value)| value).collect(),
            Block::Table(Table { groups, header, rows, .. }) => {
                [groups, header].into_iter().chain(rows).flatten().collect()
            }
            Block::Charts(charts) => charts.iter_mut().flat_map(Chart::texts).collect(),
            Block::Group(blocks) => blocks.iter_mut().flat_map(Block::texts).collect(),
        }
    }
}

impl Table {
    pub fn new(
        header: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Table {
        let header = header.into_iter().map(Into::into).collect();
        Table { groups: Vec::new(), header, rows: Vec::from_iter(rows), prose_columns: 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A page that has `word` in every place that takes text.
    fn page(word: &str) -> Page {
        let blocks = || {
            let table = Table::new([word], [vec![word.to_owned()]]);
            let [x, y] = [(); 2].map(|()| Axis::new(word, Spacing::Linear));
            let series = vec![Series::new(word, Mark::Line, [(0.0, 1.0), (1.0, 2.0)])];
            vec![
                Block::Facts(vec![("Fact", word.into())]),
                Block::Table(Table { groups: vec![word.into()], ..table }).under(word),
                Block::Charts(vec![Chart { title: word.into(), x, y, series }]),
            ]
        };
        Page {
            title: word.into(),
            answer: word.into(),
            cautions: vec![word.into()],
            summary: blocks(),
            sections: vec![Section { heading: "More", blocks: blocks() }],
            assumptions: vec![("Assumed", word.into())],
        }
    }

    fn text_and_html(page: &Page) -> [String; 2] {
        let (mut text, mut html) = (Vec::new(), Vec::new());
        page.write_text(&mut text).and(page.write_html(&mut html)).unwrap();
        [text, html].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn mapping_reaches_every_text() {
        let mapped = page("old_name").map_text(|text| text.replace("old_name", "new-name"));
        assert_eq!(text_and_html(&mapped), text_and_html(&page("new-name")));
    }

    #[test]
    fn users_text_stays_text_in_both_media() {
        let [text, html] = text_and_html(&page("<script>\u{1b}"));
        assert_eq!((text.matches("<script>\u{fffd}").count(), text.contains('\u{1b}')), (7, false));
        assert!(html.contains("&#60;script") && !html.contains("<script"), "{html}");
    }
}
