//! Time spent on the CPU: within a step, and before and after a request's stay in the engine.

use super::BatchShape;
use super::gemm::overlapped;
use super::rank::Rank;
use crate::spec::{Coefficients, GraphMode, InputError, Quantity};
use crate::warp::SimDuration;

/// The delays of a request that occupy no step.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct HostCosts {
    admission_per_request: f64,
    admission_per_token: f64,
    per_output_token: f64,
    completion: f64,
}

impl HostCosts {
    pub(super) fn new(coefficients: &Coefficients) -> Result<HostCosts, InputError> {
        let micros = |name| coefficients.or_zero(name, Quantity::Micros);
        Ok(HostCosts {
            admission_per_request: micros("host_admission_per_request")?,
            admission_per_token: micros("host_admission_per_token")?,
            per_output_token: micros("host_output_token")?,
            completion: micros("host_completion")?,
        })
    }

    /// From a request's arrival at an instance until it can be scheduled.
    pub fn admission(&self, prompt_tokens: u32) -> SimDuration {
        let tokenising = self.admission_per_token * f64::from(prompt_tokens);
        SimDuration::from_micros_f64(self.admission_per_request + tokenising)
    }

    /// What is added to the time to first token.
    pub fn first_token(&self) -> SimDuration {
        SimDuration::from_micros_f64(self.per_output_token)
    }

    /// What is added to the end-to-end time. It includes `first_token`.
    pub fn completion(&self, output_tokens: u32) -> SimDuration {
        let detokenising = self.per_output_token * f64::from(output_tokens);
        SimDuration::from_micros_f64(self.completion + detokenising)
    }
}

/// What launching and scheduling add to a step.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepHostLaw {
    /// The gaps between kernels, which no graph removes.
    gaps: f64,
    /// The time to launch a step of decodes only, and any other step, within the ceiling.
    uniform: f64,
    mixed: f64,
    eager: f64,
    capture_ceiling: u64,
    /// The share of the shorter of launching and running that the longer one hides.
    overlap: f64,
    per_request: f64,
    async_scheduling: bool,
}

impl StepHostLaw {
    pub fn new(rank: &Rank, launches: f64) -> Result<StepHostLaw, InputError> {
        let coefficients = &rank.coefficients;
        let micros = |name| coefficients.or_zero(name, Quantity::Micros);
        // BLIS's older name says "per layer", but it too is charged for each launch.
        let per_launch = coefficients.optional("host_launch_eager_per_kernel", Quantity::Micros)?;
        let eager = launches * per_launch.unwrap_or(micros("host_launch_eager_per_layer")?);
        let full = micros("host_replay_graph_per_step")?;
        let piecewise = full * (rank.platform.graph.depth() + 1.0);
        let (uniform, mixed) = match rank.engine.cudagraph_mode {
            GraphMode::None => (eager, eager),
            GraphMode::Piecewise => (piecewise, piecewise),
            GraphMode::Full => (full, full),
            GraphMode::FullDecodeOnly => (full, eager),
            GraphMode::FullAndPiecewise => (full, piecewise),
        };
        Ok(StepHostLaw {
            gaps: launches * micros("host_launch_per_kernel")?,
            uniform,
            mixed,
            eager,
            capture_ceiling: rank.engine.max_cudagraph_capture_size.into(),
            overlap: coefficients.or_zero("host_launch_overlap", Quantity::Share)?,
            per_request: micros("host_step_per_request")?,
            async_scheduling: rank.engine.async_scheduling,
        })
    }

    /// The time of a step whose kernels take `device`.
    #[inline]
    pub fn step(&self, batch: &BatchShape, tokens: u64, device: f64) -> f64 {
        let captured = if batch.prefills.is_empty() { self.uniform } else { self.mixed };
        let launching =
            if tokens > self.capture_ceiling { captured.max(self.eager) } else { captured };
        let forward = overlapped(device + self.gaps, launching, self.overlap);
        let scheduling =
            self.per_request * (f64::from(batch.decodes) + batch.prefills.len() as f64);
        overlapped(forward, scheduling, if self.async_scheduling { 1.0 } else { 0.0 })
    }

    /// The time of a step that schedules nothing.
    pub fn empty_step(&self) -> f64 {
        self.uniform
    }
}
