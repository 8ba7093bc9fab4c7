//! The two files that `--trace-output` names.

use std::fmt;
use std::path::{Path, PathBuf};

use super::Failure;
use super::output::OutputFile;
use crate::spill::Tape;
use crate::workload::Client;
use crate::workload::trace::v2::{Header, Line, write_lines};

pub struct TracePair {
    prefix: PathBuf,
    header: OutputFile,
    data: OutputFile,
}

impl TracePair {
    /// Checks that both files can be written.
    pub fn check(prefix: &Path) -> Result<TracePair, Failure> {
        let file = |extension: &str| {
            let mut path = prefix.as_os_str().to_owned();
            path.push(extension);
            let file = OutputFile::check("--trace-output", Some(Path::new(&path)))?;
            Ok::<_, Failure>(file.expect("a path was given"))
        };
        Ok(TracePair { prefix: prefix.to_owned(), header: file(".yaml")?, data: file(".csv")? })
    }

    pub fn write(
        &self,
        header: &Header,
        lines: &Tape<Line>,
        clients: &[Client],
    ) -> Result<(), Failure> {
        self.data.write(|out| write_lines(lines, clients, out))?;
        self.header.write(|out| header.write(out))
    }
}

impl fmt::Display for TracePair {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{0}.yaml and {0}.csv", self.prefix.display())
    }
}
