//! `fleetwarp list`.

use serde_json::{Value, json};

use super::{command, number, stdout, stdout_of};

fn named<'a>(entries: &'a Value, name: &str) -> &'a Value {
    entries.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap()
}

fn list_catalog(folder: &std::path::Path) -> Value {
    let output = command("list --format json --catalog").arg(folder).output().unwrap();
    serde_json::from_str(&stdout_of(output)).unwrap()
}

#[test]
fn everything_built_in_is_listed_and_readable() {
    let listed = super::json("list");
    for kind in ["scenarios", "models", "chips", "fabrics", "devices", "presets", "coefficients"] {
        let entries = listed[kind].as_array().unwrap();
        assert!(!entries.is_empty(), "{kind}");
        entries.iter().for_each(|entry| assert!(entry["error"].is_null(), "{entry}"));
    }
    assert_eq!(named(&listed["scenarios"], "llama-70b-4096-h100")["gpus"], 4096);
    assert_eq!(named(&listed["chips"], "h200")["memory_tb_s"], 4.8);
    let deepseek = named(&listed["models"], "deepseek-v3");
    let sizes = ["billion_weights", "billion_active"].map(|key| number(&deepseek[key]).floor());
    assert_eq!(sizes, [671.0, 37.0]);
}

#[test]
fn one_kind_can_be_listed_alone() {
    let table = stdout("list chips");
    assert!(table.contains("gb200-nvl72") && table.contains("memory_gib"), "{table}");
    assert!(!table.contains("llama"), "{table}");
}

#[test]
fn a_bad_entry_is_reported_beside_the_good_ones() {
    let catalog = tempfile::tempdir().unwrap();
    for (name, architecture) in [("good", "LlamaForCausalLM"), ("odd", "OddForCausalLM")] {
        let folder = catalog.path().join("models").join(name);
        let config = json!({"architectures": [architecture], "hidden_size": 4096,
            "num_hidden_layers": 32, "num_attention_heads": 32});
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
    }
    let listed = list_catalog(catalog.path());
    assert_eq!(named(&listed["models"], "good")["billion_weights"], 6.74);
    assert!(named(&listed["models"], "odd")["error"].as_str().unwrap().contains("OddForCausalLM"));
    assert_eq!(listed["chips"], json!([]));
}

#[test]
#[ignore = "reads ../shared/data"]
fn the_blis_catalog_is_listed_with_its_sizes() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/blis/catalog");
    let listed = list_catalog(folder.as_ref());
    assert!(!listed.to_string().contains("\"error\""), "{listed}");
    for (name, size) in
        [("deepseek-v3", 670.92), ("kimi-k3", 2778.88), ("deepseek-v4-pro", 1572.22)]
    {
        assert_eq!(named(&listed["models"], name)["billion_weights"], size, "{name}");
    }
}
