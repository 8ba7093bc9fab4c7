//! Engine releases, and the ranges of them that a coefficient can be scoped to.

use serde::Deserialize;

/// The numbers of a version, such as 0, 10 and 2 for `v0.10.2rc1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Release(Vec<u32>);

/// `0.11` is every 0.11 release. `0.10..0.13` runs up to, but not including, 0.13, and either end
/// may be left out.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Releases {
    Series(Release),
    Range(Option<Release>, Option<Release>),
}

impl Release {
    pub fn parse(text: &str) -> Option<Release> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let numeric = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let numbers: Vec<u32> = numeric.split('.').map_while(|part| part.parse().ok()).collect();
        (!numbers.is_empty()).then_some(Release(numbers))
    }

    /// The major and minor numbers, if it has both.
    pub fn series(&self) -> Option<(u32, u32)> {
        Some((self.0[0], *self.0.get(1)?))
    }

    pub fn is_at_least(&self, numbers: [u32; 3]) -> bool {
        self.padded()[..3] >= numbers[..]
    }

    /// In this form `0.11` and `0.11.0` compare equal.
    fn padded(&self) -> [u32; 4] {
        std::array::from_fn(|place| self.0.get(place).copied().unwrap_or(0))
    }
}

impl Releases {
    pub fn contains(&self, release: &Release) -> bool {
        let release = release.padded();
        match self {
            Releases::Series(series) => release.starts_with(&series.0),
            Releases::Range(from, until) => {
                from.as_ref().is_none_or(|from| from.padded() <= release)
                    && until.as_ref().is_none_or(|until| release < until.padded())
            }
        }
    }
}

impl TryFrom<String> for Releases {
    type Error = String;

    fn try_from(text: String) -> Result<Releases, String> {
        let release = |part: &str| {
            let expected = "expected a release such as \"0.11\" or a range such as \"0.10..0.13\"";
            Release::parse(part).ok_or_else(|| format!("{expected}, not `{text}`"))
        };
        let end = |part: &str| (!part.is_empty()).then(|| release(part)).transpose();
        match text.split_once("..") {
            Some((from, until)) => Ok(Releases::Range(end(from)?, end(until)?)),
            None => release(&text).map(Releases::Series),
        }
    }
}
