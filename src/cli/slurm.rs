//! A sweep as a Slurm job array, followed by a job that merges it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use fleetwarp_base::InputError;
use xxhash_rust::xxh3::xxh3_64;

/// What an `#SBATCH` line may hold outside quotes.
const PLAIN_MARKS: &str = "-_=:,./%@+";

/// The two jobs of a sweep. The nodes must see every path as this machine does.
pub struct Jobs<'a> {
    /// The command that would run the whole sweep, with absolute paths.
    pub sweep: Vec<String>,
    /// What only the merge is told.
    pub merge_arguments: Vec<String>,
    pub tasks: usize,
    pub threads: u64,
    /// The user's options for `sbatch`, which both jobs get.
    pub options: &'a [String],
    /// Where the scripts and the logs go.
    pub folder: &'a Path,
}

/// A batch script, which does the same whether it is submitted by hand or by [`submit`].
pub struct Script {
    pub path: PathBuf,
    pub text: String,
    options: Vec<String>,
}

/// Slurm's ids of the two jobs.
pub struct Submitted {
    pub array: String,
    pub merge: String,
}

impl Jobs<'_> {
    /// The array's and the merge's.
    pub fn scripts(&self) -> Result<[Script; 2], InputError> {
        let (sweep, tasks, threads) = (quoted(&self.sweep)?, self.tasks, self.threads);
        let array = self.script(
            "array.sbatch",
            "%A_%a",
            &[format!("--array=0-{}", tasks - 1), format!("--cpus-per-task={threads}")],
            &format!(
                "{sweep} --shard \"$SLURM_ARRAY_TASK_ID/{tasks}\" \
                 --threads \"${{SLURM_CPUS_PER_TASK:-{threads}}}\""
            ),
        )?;
        // The array's id is not known to a script, so the merge waits for the jobs of its name.
        let merge = self.script(
            "merge.sbatch",
            "%j",
            &["--dependency=singleton".to_owned()],
            &format!("{sweep} --merge --threads 1 {}", quoted(&self.merge_arguments)?),
        )?;
        Ok([array, merge])
    }

    fn script(
        &self,
        name: &str,
        id: &str,
        own: &[String],
        command: &str,
    ) -> Result<Script, InputError> {
        let folder = self.log_folder()?;
        let job = format!("--job-name=fleetwarp-{:08x}", xxh3_64(folder.as_bytes()) as u32);
        let log = format!("--output={folder}/slurm-{id}.log");
        let options = [&[job, log], own, self.options].concat();
        let mut text = "#!/bin/sh".to_owned();
        for option in &options {
            // A value that was given as a word of its own stays on its option's line.
            text += if option.starts_with('-') { "\n#SBATCH " } else { " " };
            text += &directive_word(option)?;
        }
        text += &format!("\nexec {command}\n");
        Ok(Script { path: self.folder.join(name), text, options })
    }

    /// The folder as a pattern of Slurm's, in which `%` has an escape and `\` has none.
    fn log_folder(&self) -> Result<String, InputError> {
        let folder = self.folder.to_string_lossy();
        if folder.contains('\\') {
            let problem = "Slurm cannot write a log to a path with a backslash";
            return Err(InputError::new("--output", folder, problem, "choose another path"));
        }
        Ok(folder.replace('%', "%%"))
    }
}

/// `word` as `get_argument` in Slurm's `src/sbatch/opt.c` reads it back. The shell sees a comment,
/// which only a line break could end.
fn directive_word(word: &str) -> Result<String, InputError> {
    if word.contains(char::is_control) {
        let problem = "cannot go on a line of a batch script";
        let remedy = "remove its line break or other control character";
        return Err(InputError::new("--slurm", format!("{word:?}"), problem, remedy));
    }
    if word.chars().all(|c| c.is_ascii_alphanumeric() || PLAIN_MARKS.contains(c)) {
        return Ok(word.to_owned());
    }
    Ok(format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// Hands both scripts to `sbatch`, once they are saved.
pub fn submit([array, merge]: &[Script; 2]) -> Result<Submitted, InputError> {
    let array = array.submit(None)?;
    // After any ending, so that the merge reports a failed task instead of waiting for ever.
    let merge = merge.submit(Some(format!("--dependency=afterany:{array}"))).map_err(|error| {
        let problem = format!("the array is queued as job {array}, but not its merge ({error})");
        InputError::new("--slurm", "", problem, "run the sweep with --merge when the array ends")
    })?;
    Ok(Submitted { array, merge })
}

impl Script {
    /// The options are typed as well, since `SBATCH_*` variables would win over the script's.
    fn submit(&self, dependency: Option<String>) -> Result<String, InputError> {
        let mut command = Command::new("sbatch");
        command.arg("--parsable").args(&self.options).args(dependency).arg(&self.path);
        let output = command.stdin(Stdio::null()).output().map_err(|error| {
            let remedy = "run this on a login node, or add --dry-run to get the scripts alone";
            InputError::new("--slurm", "", format!("sbatch cannot be started: {error}"), remedy)
        })?;
        // The last line is the job's id, then `;` and the cluster's name if there are several.
        let answer = String::from_utf8_lossy(&output.stdout);
        let id = answer.lines().last().and_then(|line| line.trim().split(';').next());
        let id = id.filter(|id| output.status.success() && id.parse::<u64>().is_ok());
        id.map(str::to_owned).ok_or_else(|| {
            let problem =
                format!("was refused: {}", String::from_utf8_lossy(&output.stderr).trim());
            let remedy = "give your site's options with --sbatch, such as --sbatch=--partition=cpu";
            InputError::new(self.path.display(), "", problem, remedy)
        })
    }
}

fn quoted(words: &[String]) -> Result<String, InputError> {
    shlex::try_join(words.iter().map(String::as_str))
        .map_err(|error| InputError::new("--slurm", "", error, "rename the file"))
}
