//! A model whose layers attend within chunks.

use super::*;

const CONFIG: &str = r#"{"architectures": ["Llama4ForCausalLM"], "hidden_size": 4096,
    "num_hidden_layers": 16, "num_attention_heads": 32, "attention_chunk_size": 32}"#;

#[test]
fn chunked_attention_survives_undo_and_forced_rollbacks() {
    let flags = format!(
        "{} --set model=@config.json --num-instances 5 --num-requests 200",
        crate::tests::fleet::harness::SMALL
    );
    check_identity(&with_files(&[("config.json", CONFIG)], &flags).1);
}
