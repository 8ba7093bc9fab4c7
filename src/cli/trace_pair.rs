//! The two files that `--trace-output` names.

use std::fmt;
use std::path::{Path, PathBuf};

use fleetwarp_base::spill::Tape;
use fleetwarp_formats::trace::v2::{Header, write_lines};
use fleetwarp_workload::Client;
use fleetwarp_workload::trace::Line;

use super::Failure;
use super::output::{Drafts, OutputFile};

pub struct TracePair {
    prefix: PathBuf,
    header: OutputFile,
    data: OutputFile,
}

impl TracePair {
    /// Checks that both files can be written.
    pub fn check(prefix: &Path) -> Result<TracePair, Failure> {
        let [header, data] = [".yaml", ".csv"].map(|extension| {
            let mut path = prefix.as_os_str().to_owned();
            path.push(extension);
            OutputFile::at("--trace-output", Path::new(&path))
        });
        Ok(TracePair { prefix: prefix.to_owned(), header: header?, data: data? })
    }

    pub fn write(
        &self,
        header: &Header,
        lines: &Tape<Line>,
        clients: &[Client],
    ) -> Result<(), Failure> {
        let mut drafts = Drafts::default();
        drafts.add(&self.data, |out| write_lines(lines, clients, out))?;
        drafts.add(&self.header, |out| header.write(out))?;
        drafts.keep()
    }
}

impl fmt::Display for TracePair {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{0}.yaml and {0}.csv", self.prefix.display())
    }
}
