//! A sweep as a Slurm job array, followed by a job that merges it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::journal::unwritable;
use crate::spec::InputError;
use crate::spill::Temporary;

/// The two jobs of a sweep. The nodes must see every path as this machine does.
pub struct Jobs<'a> {
    /// The command that would run the whole sweep, with absolute paths.
    pub sweep: Vec<String>,
    /// What only the merge is told.
    pub merge_arguments: Vec<String>,
    pub tasks: usize,
    pub threads: u64,
    /// Where the scripts and the logs go.
    pub folder: &'a Path,
}

/// The batch scripts of the two jobs.
pub struct Scripts {
    pub array: PathBuf,
    pub merge: PathBuf,
    folder: PathBuf,
}

/// Slurm's ids of the two jobs.
pub struct Submitted {
    pub array: String,
    pub merge: String,
}

impl Jobs<'_> {
    pub fn write_scripts(&self) -> Result<Scripts, InputError> {
        let (sweep, tasks, threads) = (quoted(&self.sweep)?, self.tasks, self.threads);
        let array = format!(
            "#!/bin/sh\n\
             #SBATCH --job-name=fleetwarp-sweep\n\
             #SBATCH --array=0-{}\n\
             #SBATCH --cpus-per-task={threads}\n\
             exec {sweep} --shard \"$SLURM_ARRAY_TASK_ID/{tasks}\" \
             --threads \"${{SLURM_CPUS_PER_TASK:-{threads}}}\"\n",
            tasks - 1
        );
        let merge = format!(
            "#!/bin/sh\n\
             #SBATCH --job-name=fleetwarp-merge\n\
             exec {sweep} --merge --threads 1 {}\n",
            quoted(&self.merge_arguments)?
        );
        Ok(Scripts {
            array: self.write("array.sbatch", &array)?,
            merge: self.write("merge.sbatch", &merge)?,
            folder: self.folder.to_owned(),
        })
    }

    fn write(&self, name: &str, script: &str) -> Result<PathBuf, InputError> {
        let path = self.folder.join(name);
        let create = || tempfile::Builder::new().make_in(self.folder, |it| File::create_new(it));
        let written = fs::create_dir_all(self.folder).and_then(|()| {
            let draft = Temporary::new(create)?;
            draft.as_file().write_all(script.as_bytes())?;
            Temporary::persist_all(vec![(draft, path.clone())]).map_err(|(_, error)| error)
        });
        written.map_err(|error| unwritable(&path, &error)).map(|()| path)
    }
}

impl Scripts {
    /// Hands both jobs to `sbatch`, each with `arguments`.
    pub fn submit(&self, arguments: &[String]) -> Result<Submitted, InputError> {
        let array = self.sbatch(&self.array, "%A_%a", arguments)?;
        // After any ending, so that the merge reports a failed task instead of waiting for ever.
        let arguments = [arguments, &[format!("--dependency=afterany:{array}")]].concat();
        let merge = self.sbatch(&self.merge, "%j", &arguments).map_err(|error| {
            let problem =
                format!("the array is queued as job {array}, but not its merge ({error})");
            InputError::new(
                "--slurm",
                "",
                problem,
                "run the sweep with --merge when the array ends",
            )
        })?;
        Ok(Submitted { array, merge })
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

    fn sbatch(&self, script: &Path, id: &str, arguments: &[String]) -> Result<String, InputError> {
        let log = format!("--output={}/slurm-{id}.log", self.log_folder()?);
        let mut command = Command::new("sbatch");
        command.args(["--parsable", &log]).args(arguments).arg(script);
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
            InputError::new(script.display(), "", problem, remedy)
        })
    }
}

fn quoted(words: &[String]) -> Result<String, InputError> {
    shlex::try_join(words.iter().map(String::as_str))
        .map_err(|error| InputError::new("--slurm", "", error, "rename the file"))
}
