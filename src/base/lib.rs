//! What every layer needs: errors, checked numbers, YAML values and spilling to disk.

pub mod bounded;
pub mod duration;
mod error;
pub mod json;
pub mod number;
mod origin;
pub mod scalar;
pub mod setting;
pub mod spill;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
pub mod work;
pub mod yaml;

pub use error::InputError;
pub use origin::Origin;
