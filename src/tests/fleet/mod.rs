mod cost;
mod recorded_fleet;
mod report;
mod saturation;
mod scaling;
mod scheduling;
