//! How a message names a setting without knowing what its reader would type.
//!
//! Code below the command line writes a setting's name in angle quotes, as in `‹num_requests›`. The
//! command line respells that as its flag, and the library as its method.

/// `text`, with each name that `spell` knows replaced by its spelling.
pub fn respell(text: &str, spell: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split('‹');
    let mut whole = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('›').and_then(|(name, rest)| Some((spell(name)?, rest))) {
            Some((spelling, rest)) => whole.extend([spelling.as_str(), rest]),
            None => whole.extend(["‹", part]),
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_known_names_are_respelled() {
        let spell = |name: &str| (name == "rate").then(|| "RATE".to_owned());
        let text = "‹rate›: ‹other› or ‹ ‹rate› › ‹rate";
        assert_eq!(super::respell(text, spell), "RATE: ‹other› or ‹ RATE › ‹rate");
    }
}
