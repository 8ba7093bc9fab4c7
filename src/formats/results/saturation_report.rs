//! The `--saturation-report` file: the labels, and then every verdict as it is reached.

use std::io::{self, Write};

use fleetwarp_base::json::write_pretty;
use fleetwarp_fleet::report::{Labels, Saturation};
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
struct File<'a> {
    r#final: &'a Labels,
    #[serde(serialize_with = "verdicts")]
    trace: &'a Saturation<'a>,
}

#[derive(Serialize)]
struct Entry<V> {
    timestamp: u64,
    detector: &'static str,
    result: V,
}

pub fn write_saturation_report(
    of: &Saturation,
    labels: &Labels,
    out: impl Write,
) -> io::Result<()> {
    write_pretty(&File { r#final: labels, trace: of }, out)
}

fn verdicts<S: Serializer>(of: &&Saturation, serializer: S) -> Result<S::Ok, S::Error> {
    let mut list = serializer.serialize_seq(None)?;
    let written = of.for_each_verdict(|timestamp, at, result| {
        let entry = Entry { timestamp, detector: of.spec.detectors[at].name(), result };
        list.serialize_element(&entry).map_err(|error| io::Error::other(error.to_string()))
    });
    written.map_err(S::Error::custom)?;
    list.end()
}
