//! The size of a multimodal model's vision encoder, which takes memory though it is not run.

use fleetwarp_base::InputError;

use super::keys::Keys;

/// The weights of its layers, each four attention projections and a plain MLP, if the config
/// states their shape.
pub fn weights(root: &Keys) -> Result<Option<f64>, InputError> {
    let Some(keys) = root.section("vision_config")? else { return Ok(None) };
    let size = |spellings| {
        Ok::<_, InputError>(keys.optional_size(keys.spelling(spellings))?.map(|n| n as f64))
    };
    let depth = size(&["vt_num_hidden_layers", "depth", "num_hidden_layers"])?;
    let hidden = size(&["vt_hidden_size", "hidden_size"])?;
    let inner = size(&["vt_intermediate_size", "intermediate_size"])?;
    let layer = hidden.zip(inner).map(|(hidden, inner)| hidden * (4.0 * hidden + 2.0 * inner));
    Ok(depth.zip(layer).map(|(depth, layer)| depth * layer))
}
