//! How the planning commands reach a simulation.

mod cores;

pub use cores::Cores;

use crate::report::{Detail, Layout};
use crate::run::{Run, RunOptions, Traffic};
use crate::spec::{InputError, Scenario};
use crate::warp::RunError;

/// What `run` or `replay` would be told to simulate.
#[derive(Clone, Debug)]
pub struct Setup {
    pub options: RunOptions,
    pub traffic: Traffic,
}

/// Why a simulation gave no results.
#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Run(#[from] RunError),
}

/// Is told how the work goes, from any thread.
pub trait Listener: Sync {
    /// Many runs may have the same warning.
    fn warn(&self, warning: &str);

    /// One more unit of work is done.
    fn advance(&self);
}

/// Reads the arguments of `run` or `replay`.
pub type Parser<'a> = &'a (dyn Fn(&[String]) -> Result<Setup, String> + Sync);

impl Setup {
    pub fn scenario(&self) -> Result<Scenario, InputError> {
        self.options.load_scenario()
    }

    pub fn assemble(&self, listener: &dyn Listener) -> Result<Run, InputError> {
        let run = Run::assemble(&self.options, &self.traffic)?;
        run.warnings.iter().for_each(|warning| listener.warn(warning));
        Ok(run)
    }

    /// Simulates it, and returns what `--format json` would print.
    pub fn results(
        &self,
        cores: Cores,
        listener: &dyn Listener,
    ) -> Result<serde_json::Value, TrialError> {
        let run = self.assemble(listener)?;
        let outcome =
            run.execute(&run.executor(&cores.execution())?, Detail::default(), &|_| ())?;
        let mut text = Vec::new();
        let layout = Layout::Json { per_instance: false };
        layout.write(&outcome.results, &mut text).expect("memory can be written");
        Ok(serde_json::from_slice(&text).expect("the results are JSON"))
    }
}
