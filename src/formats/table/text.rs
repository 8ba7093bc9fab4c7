//! Streams a file as UTF-8 with `\n` line ends, gzipped or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use fleetwarp_base::InputError;
use fleetwarp_base::bounded::{MAX_FILE_BYTES, MIB};
use fleetwarp_base::spill::{Temporary, temporary_file_error};
use tempfile::NamedTempFile;

use super::capped::Capped;
use crate::inputs;
use crate::source::{decoded, not_text};

const GZIP: &[u8] = b"\x1f\x8b";
/// Real traces shrink by less than a hundred times, and gzip can do no more than 1,032.
const MAX_EXPANSION: u64 = 500;
/// UTF-32, and UTF-16 without its mark, show a zero within this many bytes.
const HEAD_BYTES: u64 = 4;
/// The first bytes of files that are not text, what they are, and the remedy.
const CONTAINERS: &[(&[u8], &str, &str)] = &[
    (b"BZh9", "is compressed with bzip2", "decompress it, or use gzip"),
    (b"\xfd7zXZ", "is compressed with xz", "decompress it, or use gzip"),
    (b"\x28\xb5\x2f\xfd", "is compressed with Zstandard", "decompress it, or use gzip"),
    (b"PK\x03\x04", "is a ZIP archive or a workbook", "extract the table or save it as CSV"),
    (b"PAR1", "is a Parquet file", "export it as CSV"),
];

/// A file that can be read any number of times.
pub struct TextFile {
    origin: String,
    path: PathBuf,
    /// What a pipe held, since a pipe can be read only once.
    copy: Option<Temporary>,
}

impl TextFile {
    pub fn new(path: &Path) -> Result<TextFile, InputError> {
        inputs::before_reading(path)?;
        let origin = path.display().to_string();
        let metadata = path.metadata().map_err(|error| unreadable(&origin, error))?;
        if metadata.is_dir() {
            return Err(InputError::new(origin, "", "is a folder", "name the file in it"));
        }
        let copy = if metadata.is_file() { None } else { Some(copy_of(path, &origin)?) };
        Ok(TextFile { origin, path: path.to_owned(), copy })
    }

    /// The file's name in messages.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Every line ends in `\n`, the last one too. Bytes that are not UTF-8 pass through.
    pub fn open(&self) -> Result<Box<dyn Read + Send>, InputError> {
        let failed = |error| unreadable(&self.origin, error);
        let path = self.copy.as_ref().map_or(self.path.as_path(), |copy| copy.path());
        let mut raw = BufReader::new(File::open(path).map_err(failed)?);
        let mut file: Box<dyn BufRead + Send> = match raw.fill_buf().map_err(failed)? {
            start if start.starts_with(GZIP) => Box::new(decompressed(raw).map_err(failed)?),
            _ => Box::new(raw),
        };
        let start = file.fill_buf().map_err(failed)?;
        if let Some((_, problem, remedy)) =
            CONTAINERS.iter().find(|(magic, ..)| start.starts_with(magic))
        {
            return Err(InputError::new(&self.origin, "", problem, remedy));
        }
        let (mut text, mut head) = (LineFeeds { text: decoded(file), after_cr: false }, Vec::new());
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head).map_err(failed)?;
        if head.contains(&0) {
            return Err(not_text(&self.origin, ""));
        }
        Ok(Box::new(io::Cursor::new(head).chain(text).chain(&b"\n"[..])))
    }
}

fn decompressed(file: BufReader<File>) -> io::Result<impl BufRead> {
    let limit_bytes = file.get_ref().metadata()?.len().saturating_mul(MAX_EXPANSION);
    let excess = format!("it expands to over {MAX_EXPANSION} times its size");
    Ok(BufReader::new(Capped::new(MultiGzDecoder::new(file), limit_bytes.max(16 * MIB), excess)))
}

pub fn unreadable(origin: &str, error: impl std::fmt::Display) -> InputError {
    let remedy = "check the path, and that the file is whole";
    InputError::new(origin, "", format!("cannot be read: {error}"), remedy)
}

fn copy_of(path: &Path, origin: &str) -> Result<Temporary, InputError> {
    let pipe = File::open(path).map_err(|error| unreadable(origin, error))?;
    let limit_bytes = if is_device(&pipe) { MAX_FILE_BYTES } else { u64::MAX };
    let mut pipe = pipe.take(limit_bytes);
    let copy = Temporary::new(NamedTempFile::new)
        .and_then(|copy| io::copy(&mut pipe, &mut copy.as_file()).and(Ok(copy)));
    if pipe.limit() == 0 {
        let problem = format!("is a device that gives over {} MiB", MAX_FILE_BYTES / MIB);
        return Err(InputError::new(origin, "", problem, "name a file or a pipe"));
    }
    copy.map_err(|error| temporary_file_error(origin, error))
}

/// Such as `/dev/zero`, which would fill the disk with its copy.
#[cfg(unix)]
fn is_device(file: &File) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let kind = file.metadata().map(|found| found.file_type());
    kind.is_ok_and(|kind| kind.is_char_device() || kind.is_block_device())
}

#[cfg(not(unix))]
fn is_device(_: &File) -> bool {
    false
}

/// Turns CRLF and CR into LF, so that lines are numbered as an editor numbers them.
struct LineFeeds<R> {
    text: R,
    after_cr: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.text.read(buffer)?;
            if !self.after_cr && !buffer[..read].contains(&b'\r') {
                return Ok(read);
            }
            let mut kept = 0;
            for index in 0..read {
                let byte = buffer[index];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from(!(self.after_cr && byte == b'\n'));
                self.after_cr = byte == b'\r';
            }
            // Returning 0 for a lone LF would signal the end of the file.
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
