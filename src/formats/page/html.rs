//! A page as one HTML file, which has no script and loads nothing.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use crate::page::{Block, Chart, Fact, Mark, Page, Table};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// A longer answer would take over two lines as a full-sized heading.
const LONG_ANSWER: usize = 150;

impl Page {
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        let title = Escaped(&self.title);
        let long = if self.answer.len() > LONG_ANSWER { "h1 { font-size: 1.2rem; }\n" } else { "" };
        writeln!(
            out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <title>{title}</title>\n<style>\n{STYLE}{long}</style>\n</head>\n<body>\n\
             <p class=\"title\">{title}</p>\n<h1>{}</h1>",
            Escaped(&self.answer)
        )?;
        for caution in &self.cautions {
            writeln!(out, "<p class=\"caution\">{}</p>", Escaped(caution))?;
        }
        self.summary.iter().try_for_each(|block| write_block(block, out))?;
        for section in &self.sections {
            writeln!(out, "<h2>{}</h2>", Escaped(section.heading))?;
            section.blocks.iter().try_for_each(|block| write_block(block, out))?;
        }
        writeln!(out, "<h2>Assumptions</h2>")?;
        write_facts(&self.assumptions, out)?;
        let version = env!("CARGO_PKG_VERSION");
        writeln!(out, "<footer>Simulated by fleetwarp {version}.</footer>\n</body>\n</html>")
    }
}

fn write_block(block: &Block, out: &mut dyn Write) -> io::Result<()> {
    match block {
        Block::Text(text) => writeln!(out, "<p>{}</p>", Escaped(text)),
        Block::Facts(facts) => write_facts(facts, out),
        Block::Table(Table { groups, header, rows, .. }) => {
            writeln!(out, "<div class=\"table\"><table>")?;
            let mut headers = [groups, header].into_iter().filter(|line| !line.is_empty());
            headers.try_for_each(|line| write_row("th", line, out))?;
            rows.iter().try_for_each(|row| write_row("td", row, out))?;
            writeln!(out, "</table></div>")
        }
        Block::Charts(charts) => {
            writeln!(out, "<div class=\"charts\">")?;
            charts.iter().try_for_each(|chart| write_chart(chart, out))?;
            writeln!(out, "</div>")
        }
        Block::Group(blocks) => blocks.iter().try_for_each(|block| write_block(block, out)),
    }
}

fn write_facts(facts: &[Fact], out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<dl>")?;
    for (label, value) in facts {
        writeln!(out, "<dt>{}</dt><dd>{}</dd>", Escaped(label), Escaped(value))?;
    }
    writeln!(out, "</dl>")
}

fn write_row(tag: &str, cells: &[String], out: &mut dyn Write) -> io::Result<()> {
    write!(out, "<tr>")?;
    cells.iter().try_for_each(|cell| write!(out, "<{tag}>{}</{tag}>", Escaped(cell)))?;
    writeln!(out, "</tr>")
}

fn write_chart(chart: &Chart, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<figure>\n<figcaption>{}</figcaption>", Escaped(&chart.title))?;
    if chart.is_flat() {
        return writeln!(out, "<p class=\"blank\">Zero throughout.</p>\n</figure>");
    }
    match chart.to_svg().map_err(io::Error::other)? {
        Some(svg) => write!(out, "{svg}")?,
        None => writeln!(out, "<p class=\"blank\">There is nothing to draw.</p>")?,
    }
    writeln!(out, "<ul>")?;
    for (series, (red, green, blue)) in chart.legend().filter(|(series, _)| !series.name.is_empty())
    {
        let symbol = match series.mark {
            Mark::Line => "━",
            Mark::Limit => "╍",
            Mark::Moments => "┊",
            Mark::Dots | Mark::DottedLine => "●",
            Mark::Crosses => "✕",
            Mark::Rings => "◯",
        };
        let (colour, name) = (format!("#{red:02x}{green:02x}{blue:02x}"), Escaped(&series.name));
        writeln!(out, "<li><span style=\"color: {colour}\">{symbol}</span> {name}</li>")?;
    }
    writeln!(out, "</ul>\n</figure>")
}

struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(character)),
            control if control.is_control() => out.write_char(char::REPLACEMENT_CHARACTER),
            plain => out.write_char(plain),
        })
    }
}
