//! Users' files, read into validated types.

mod error;
pub mod workload;
pub mod yaml;

pub use error::InputError;
