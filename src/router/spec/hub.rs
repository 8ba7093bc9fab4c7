//! What sets a hub's configuration apart from that of a router of instances.

use fleetwarp_base::InputError;

use super::RouterSpec;

const HUB_PREFIX: &str = "multicluster-";
/// The ends of the other types' names that need to know nothing of an endpoint.
const BLIND_SUFFIXES: [&str; 5] =
    ["-picker", "-parser", "single-profile-handler", "token-producer", "session-id-producer"];

impl RouterSpec {
    pub fn is_for_a_hub(&self) -> bool {
        self.plugins.iter().any(|plugin| plugin.kind.starts_with(HUB_PREFIX))
    }

    /// Checks that it asks for no more than a hub knows of its cells.
    pub fn into_hub(self) -> Result<RouterSpec, InputError> {
        for (position, plugin) in self.plugins.iter().enumerate() {
            let kind = &plugin.kind;
            if !kind.starts_with(HUB_PREFIX) && !BLIND_SUFFIXES.iter().any(|it| kind.ends_with(it))
            {
                let problem = format!("`{kind}` cannot run in a hub, which sees only cells' means");
                let remedy = format!("use `{HUB_PREFIX}` plugins and a picker");
                return Err(self.error(&format!("plugins[{position}].type"), problem, remedy));
            }
        }
        if self.flow_control.is_some() {
            let remedy = "turn it on in the cells' configuration";
            return Err(self.error("featureGates", "a hub has no flow control", remedy));
        }
        // Every hub's plugins are alpha. The later rules' saturation filter reads pods' metrics.
        let allow_experimental = self.allow_experimental.or(Some(true));
        Ok(RouterSpec { later: false, allow_experimental, ..self })
    }
}
