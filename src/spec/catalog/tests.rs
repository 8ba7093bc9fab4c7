use super::*;
use crate::spec::testing::{SINGLE, assert_refused, built_in, folder_with, load, third_party};

fn source(text: String) -> Source {
    Source { origin: "mine.yaml".to_owned(), text }
}

/// Layers, weights in hundredths of a billion, and KV values for each token.
fn check_figures(catalog: &Catalog, model: &str) -> (f64, f64, f64) {
    let graph = catalog.graph(model).unwrap();
    let mut weights = f64::from(graph.vocab_size) * f64::from(graph.hidden_size);
    let mut kv_values = 0.0;
    for (count, node) in graph.layer_nodes().chain(graph.head.iter().map(|node| (1.0, node))) {
        match node.op {
            Op::Gemm(gemm) => weights += count * f64::from(gemm.n) * f64::from(gemm.k),
            Op::Attention(heads) => {
                kv_values += count * f64::from(2 * heads.kv_heads * heads.head_width)
            }
            _ => {}
        }
    }
    (graph.depth(), (weights / 1e7).round(), kv_values)
}

const PUBLISHED: [(&str, (f64, f64, f64)); 4] = [
    ("llama-3.1-8b-instruct", (32.0, 803.0, 65_536.0)),
    ("llama-3.1-70b-instruct", (80.0, 7055.0, 163_840.0)),
    ("llama-2-70b-hf", (80.0, 6898.0, 163_840.0)),
    ("qwen3-14b", (40.0, 1477.0, 81_920.0)),
];

#[test]
fn built_in_models_have_their_published_sizes() {
    for (model, figures) in &PUBLISHED[..2] {
        assert_eq!(check_figures(&Catalog::open(None).unwrap(), model), *figures);
    }
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_catalog_of_blis_is_read_or_refused_by_name() {
    let catalog = Catalog::open(Some(&third_party("blis/catalog"))).unwrap();
    for model in catalog.folder.names("models/", "/graph.yaml") {
        match PUBLISHED.iter().find(|(name, _)| *name == model) {
            Some((_, figures)) => assert_eq!(check_figures(&catalog, &model), *figures),
            None => {
                let graph = catalog.graph(&model).map_err(|error| error.asked_at("", "", ""));
                assert_refused(graph, &["graph.yaml: layer_kinds[", "cannot be priced yet"]);
            }
        }
    }
    for chip in catalog.folder.names("hardware/", ".yaml") {
        let family_10 = chip.starts_with(['b', 'g']);
        assert_eq!(catalog.chip(&chip).unwrap().is_family_10(), family_10, "{chip}");
    }
    assert_eq!(catalog.fabric("roce-200g").unwrap().rate, 25e3);
    let ours = Catalog::open(None).unwrap();
    for name in ours.folder.names("workloads/", ".yaml") {
        assert_eq!(catalog.preset(&name).unwrap(), ours.preset(&name).unwrap());
    }
    assert_refused(catalog.preset("agentx-mvp"), &["replay presets"]);
}

#[test]
fn an_unknown_name_lists_the_known_ones() {
    let catalog = Catalog::open(None).unwrap();
    let platform = |setting| catalog.platform(&load(SINGLE, &[setting]).unwrap());
    assert_refused(
        platform("model=gpt"),
        &["--set model=gpt", "llama-3.1-8b-instruct", "--catalog"],
    );
    assert_refused(platform("cluster.hardware=tpu"), &["cluster.hardware", "h100, h200"]);
    assert_refused(platform("cluster.fabric=wifi"), &["cluster.fabric", "ib-400g"]);
    assert_refused(catalog.preset("poems"), &["`poems`", "chatbot, contentgen"]);
    assert_refused(Catalog::open(Some(folder_with(&[]).path())), &["--catalog", "`models/`"]);
}

#[test]
fn a_bad_graph_names_its_node() {
    let text = built_in("catalog/models/llama-3.1-8b-instruct/graph.yaml");
    let cases = [
        ("op: GEMM, role: mlp_down", "op: GroupedGEMM", "nodes[9]: a mixture of experts"),
        ("kind: gqa", "kind: swa", "nodes[3]: `swa` attention"),
        ("kind: gqa", "kind: gqa, window: 8", "nodes[3]: a node with `window`"),
        ("n_kv: 8", "n_kv: 0", "nodes[3].n_kv"),
        ("n_kv: 8", "n_kv: 64", "more KV heads"),
        ("n: 6144", "n: 6144, n_q: 1", "nodes[1].n_q: unknown field"),
        ("op: Attention", "op: Softmax", "nodes[3].op: unknown variant"),
        ("- {op: Attention", "# ", "no KV cache"),
        ("pattern: [dense]", "pattern: [sparse]", "`sparse` is the id of 0"),
        ("repeat: 32", "repeat: 0", "only one of"),
        ("repeat: 32", "repeat: 4000000000", "stack.repeat"),
    ];
    for (from, to, part) in cases {
        assert_refused(ModelGraph::parse(&source(text.replace(from, to))), &["mine.yaml", part]);
    }
}

#[test]
fn chips_may_hold_comments_but_not_impossible_rates() {
    let text = built_in("catalog/hardware/h100.yaml");
    let chip = Chip::parse("x", &source(format!("_comment_rates: dense\n{text}"))).unwrap();
    assert_eq!((chip.bf16_rate, chip.fp4_rate, chip.capability_family), (989.5e6, None, Some(9)));
    for bad in ["0", "-1", ".inf", ".nan"] {
        assert_refused(Chip::parse("x", &source(text.replace("3.35", bad))), &["BwPeakTBs"]);
    }
}

#[test]
fn presets_resolve_their_bounds() {
    let parse = |output: &str| Preset::parse(&source(format!("prompt: {{tokens: 9}}\n{output}")));
    let preset = parse("output: {tokens: 5, tokens_max: 7, _comment: x}").unwrap();
    assert_eq!(preset.output, Lengths { mean: 5, stdev: 0, min: 1, max: 7 });
    assert_refused(parse("output: {tokens: 5, tokens_min: 6}"), &["output.tokens", "bounds"]);
    assert_refused(parse("output: {tokens: 5}\nprefix_tokens: 10"), &["prefix_tokens"]);
    let chatbot = Catalog::open(None).unwrap().preset("chatbot").unwrap();
    assert_eq!(chatbot.prompt, Lengths { mean: 256, stdev: 100, min: 2, max: 800 });
}
