//! Routed experts.

use fleetwarp_formats::op_timings::{Experts, Timing};
use fleetwarp_formats::registry::draft::PRIMITIVES;
use fleetwarp_pricing::catalog::WeightFormat;
use fleetwarp_pricing::laws::experts::{ExpertShape, TiledExpertLaw};
use fleetwarp_pricing::laws::routing::{ExpertLoad, Routing};

use super::{Fitter, Term, weight_format};

pub fn fit(fitter: &mut Fitter, timings: &[Timing<Experts>]) {
    let chip = fitter.chip;
    let suffix = |call: &Experts| {
        weight_format(&call.format)
            .map(|format| TiledExpertLaw::arithmetic(chip, format).suffixes[0])
    };
    for (suffix, samples) in fitter.groups(timings, suffix) {
        let (Some(suffix), Some(derate)) = (suffix, fitter.value("hbm_derate")) else {
            fitter.skip("experts", "their format is not known, or no GEMM was timed");
            continue;
        };
        let format = |call: &Experts| weight_format(&call.format).expect("it has a suffix");
        let peak = TiledExpertLaw::arithmetic(chip, format(samples[0].0)).peak;
        // With FP4 arithmetic, vLLM runs MXFP4 experts on 8-bit activations.
        let is_run = |call: &Experts| chip.fp4_rate.is_none() || call.format != "w4a16_mxfp4";
        let samples = samples.into_iter().filter(|(call, _)| is_run(call));
        // How unevenly the benchmark's power law loads the ranks says nothing of the kernel.
        let samples = samples.filter(|(call, _)| call.balanced || call.ep == 1.0);
        let samples: Vec<_> =
            samples.map(|(call, micros)| ((call, shape(call, format(call))), micros)).collect();
        let title = format!("experts {suffix}");
        fitter.fit((PRIMITIVES, title), &terms(suffix), &samples, |values, (call, shape)| {
            let law = TiledExpertLaw {
                peak,
                eps_max: values[0],
                tile_rows: values[1],
                peak_memory_rate: chip.memory_rate,
                hbm_derate: values[2],
                overlap: values[3],
                fixed: values[4],
                routed_bytes: values[5],
                gathered_bytes: values[6],
                memory_rate: chip.memory_rate * derate,
            };
            law.cost(*shape, load(call, values[7])).total()
        });
    }
    replace_mistuned(fitter);
}

/// On some chips the plain FP8 timings read weights at a fifth of the speed of the block-scaled
/// ones, which no serving run does.
fn replace_mistuned(fitter: &mut Fitter) {
    let derates = ["fp8", "fp8_block"].map(|it| fitter.value(&format!("moe_hbm_derate_{it}")));
    if matches!(derates, [Some(plain), Some(block)] if plain < block / 2.0) {
        fitter.skip("experts fp8", "they are far slower than block-scaled ones, which stand in");
        for term in terms("fp8") {
            let origin = format!("{}_block", term.name);
            if let Some(value) = fitter.value(&origin) {
                fitter.copy(PRIMITIVES, &term, value, (&origin, "The kernel timed was mistuned"));
            }
        }
    }
}

fn terms(suffix: &str) -> [Term; 8] {
    let name = |stem| format!("moe_{stem}_{suffix}");
    [
        Term::share(name("eps_max"), 0.5),
        Term::count(name("tile_rows"), "tokens", 10.0),
        Term::share(name("hbm_derate"), 0.8),
        Term::share(name("overlap"), 0.6),
        Term::micros(name("fixed"), 20.0),
        Term::count(name("routed_bytes"), "dimensionless", 4.0),
        Term::count(name("gathered_bytes"), "dimensionless", 2.0),
        // The skew of the benchmark's routing, which is not that of real traffic.
        Term::count(String::new(), "dimensionless", 0.3),
    ]
}

fn shape(call: &Experts, format: WeightFormat) -> ExpertShape {
    let whole = ExpertShape { hidden: call.hidden, inner: call.inner, weight_bytes: format.bytes };
    whole.slice(call.tp, format.dtype.bytes() < 1.0)
}

fn load(call: &Experts, skew: f64) -> ExpertLoad {
    let (picks, local_experts) = (call.tokens * call.top_k, (call.experts / call.ep).ceil());
    if call.balanced {
        let rows = (picks / call.ep).ceil();
        return ExpertLoad { picks, rows, touched: rows.min(local_experts) };
    }
    let (experts, top_k) = (call.experts, call.top_k.min(call.experts));
    let routing = Routing {
        experts,
        top_k,
        local_experts,
        skew,
        token_imbalance: 1.0,
        expert_imbalance: 1.0,
    };
    routing.load(call.tokens)
}
