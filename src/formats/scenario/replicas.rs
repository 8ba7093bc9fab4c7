//! How many instances each pool has, where settings say so in place of the file.

use fleetwarp_base::{InputError, Origin};
use fleetwarp_fleet::scenario::Pool;
use fleetwarp_pricing::Role;

/// Counts that win over `pools[].replicas`.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstanceCounts {
    pub total: Option<u32>,
    pub prefill: Option<u32>,
    pub decode: Option<u32>,
}

impl InstanceCounts {
    /// The setting that counts the instances of `role`, and its value.
    pub fn of(self, role: Role) -> (&'static str, Option<u32>) {
        match role {
            Role::Colocated => ("‹num_instances›", self.total),
            Role::Prefill => ("‹prefill_instances›", self.prefill),
            Role::Decode => ("‹decode_instances›", self.decode),
        }
    }

    /// Replaces the file's counts, and checks that each pool holds its instances.
    pub(super) fn apply(self, origin: &mut Origin, pools: &mut [Pool]) -> Result<(), InputError> {
        let (is_alone, is_disaggregated) =
            (pools.len() == 1, pools[0].deployment.is_disaggregated());
        let mut split = [Role::Prefill, Role::Decode].map(|role| self.of(role)).into_iter();
        if let Some((setting, _)) = split.find(|(_, count)| count.is_some() && !is_disaggregated) {
            let problem = format!("{origin} has no prefill and decode pools");
            return Err(InputError::new(
                setting,
                "",
                problem,
                "give it both, or use ‹num_instances›",
            ));
        }
        for pool in pools.iter_mut() {
            if let (setting, Some(count)) = self.of(pool.deployment.role)
                && (is_alone || is_disaggregated)
            {
                pool.replicas = count;
                origin.add_setting(format!("{}.replicas", pool.deployment.place), setting);
            }
            pool.check_room(origin)?;
        }
        self.total.inspect(|_| origin.add_setting("pools".to_owned(), "‹num_instances›"));
        let sum: u32 = pools.iter().map(|pool| pool.replicas).sum();
        let Some(total) = self.total.filter(|total| *total != sum) else { return Ok(()) };
        let remedy = match is_disaggregated {
            false => "leave it out, and set each pool's `replicas`",
            true => "leave it out, and give ‹prefill_instances› and ‹decode_instances›",
        };
        let problem = format!("is {total}, but the pools have {sum} in all");
        Err(InputError::new("‹num_instances›", "", problem, remedy))
    }
}
