mod cost;
mod report;
mod saturation;
mod scaling;
