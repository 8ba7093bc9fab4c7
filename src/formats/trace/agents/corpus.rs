//! Reads the sessions of the agentic benchmark.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use fleetwarp_base::InputError;
use fleetwarp_workload::agentic::AgentCorpus;
use sha2::{Digest, Sha256};

use super::{Files, Format};

/// Refuses a file that has not the sum `expected`.
pub fn read_corpus(path: &Path, expected: Option<String>) -> Result<AgentCorpus, InputError> {
    let files = Files::at(path)?;
    if let Some(expected) = &expected {
        let remedy = "give the right file, or its own sum with ‹corpus_sha256›";
        let error = |problem| InputError::new(&files.origin, "", problem, remedy);
        let found = sha256(path).map_err(|it| error(format!("cannot be summed: {it}")))?;
        if !found.eq_ignore_ascii_case(expected.trim()) {
            return Err(error(format!("has the SHA-256 sum {found}, and not {expected}")));
        }
    }
    let mut sessions = Vec::new();
    let warnings = files.for_each_replayed(Format::Weka, false, |session| {
        sessions.push(session);
        Ok(())
    })?;
    Ok(AgentCorpus { origin: files.origin, sha256: expected, sessions, warnings })
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut sum) = (BufReader::new(File::open(path)?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        sum.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(sum.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
