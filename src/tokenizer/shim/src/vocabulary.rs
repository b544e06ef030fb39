//! Changes to a tokenizer.json, so that the library reads it as `transformers` does.

use std::collections::HashSet;
use std::io;

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value as Json, json};

/// All that the changes in this file read of the two configs, for the ids.
pub fn settings_for_ids(config: &Json, model: &Json) -> Json {
    let keys = ["tokenizer_class", "add_prefix_space", "legacy", "added_tokens_decoder"];
    json!([keys.map(|key| &config[key]), model["model_type"] == "llama"])
}

/// Since version 5, `transformers` takes only the vocabulary from the file of a Llama-like model,
/// and splits text as the class in tokenizer_config.json does. For other kinds of model, the class
/// and the file agree or the file wins.
pub fn split_as_the_class_does(file: &mut Json, config: &Json, model: &Json) {
    if model["model_type"] != "llama" || file["model"]["type"] != "BPE" {
        return;
    }
    let prefix_space = config["add_prefix_space"].as_bool();
    let class = config["tokenizer_class"].as_str().unwrap_or_default();
    file["pre_tokenizer"] = match class.trim_end_matches("Fast") {
        "GPT2Tokenizer" => json!({"type": "ByteLevel", "use_regex": true, "trim_offsets": true,
                                  "add_prefix_space": prefix_space.unwrap_or(false)}),
        "LlamaTokenizer" if file["model"]["byte_fallback"] == true => {
            let scheme = match (prefix_space, config["legacy"] == true) {
                (Some(false), _) => "never",
                (_, true) => "always",
                (_, false) => "first",
            };
            json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": false})
        }
        _ => return,
    };
    file["normalizer"] = Json::Null;
}

/// `transformers` also adds the tokens that only tokenizer_config.json lists.
pub fn add_configured_tokens(file: &mut Json, config: &Json) {
    let Some(added) = file.get_mut("added_tokens").and_then(Json::as_array_mut) else { return };
    let known: HashSet<_> = added.iter().map(|token| token["id"].as_u64()).collect();
    for (id, token) in config["added_tokens_decoder"].as_object().into_iter().flatten() {
        if let (Ok(id), Some(token)) = (id.parse::<u64>(), token.as_object())
            && !known.contains(&Some(id))
        {
            let mut token = token.clone();
            token.insert("id".into(), id.into());
            added.push(token.into());
        }
    }
}

/// A tokenizer_config.json that names no special tokens leaves them to its class's defaults, which
/// are the ones that the model's config.json gives by id.
pub fn name_special_tokens(config: &mut Json, added_tokens: &Json, model: &Json) {
    let names = ["bos_token", "eos_token"];
    if names.iter().any(|name| config.get(name).is_some()) {
        return;
    }
    for name in names {
        let mut added = added_tokens.as_array().into_iter().flatten();
        if let Some(token) = added.find(|token| token["id"] == model[format!("{name}_id")]) {
            config[name] = token["content"].clone();
        }
    }
}

/// The library refuses a byte-level vocabulary that lacks a few rare bytes, as SmolLM2's does.
/// Gives those bytes ids above all others, and returns the first of them.
pub fn add_missing_bytes(file: &mut Json) -> Option<u32> {
    if !file["pre_tokenizer"].to_string().contains("\"ByteLevel\"") {
        return None;
    }
    let added = file["added_tokens"].as_array().cloned().unwrap_or_default();
    let vocabulary = file.pointer_mut("/model/vocab")?.as_object_mut()?;
    let missing: Vec<_> = byte_alphabet().filter(|c| !vocabulary.contains_key(c)).collect();
    if missing.is_empty() {
        return None;
    }
    // The library would otherwise number the added tokens after the new ids.
    for token in added {
        vocabulary.entry(token["content"].as_str()?).or_insert(token["id"].clone());
    }
    let first = u32::try_from(vocabulary.values().filter_map(Json::as_u64).max()? + 1).ok()?;
    vocabulary.extend(missing.into_iter().zip((first..).map(Json::from)));
    Some(first)
}

/// How a byte-level vocabulary spells each byte that UTF-8 uses.
fn byte_alphabet() -> impl Iterator<Item = String> {
    let visible = (0x21..=0x7e).chain(0xa1..=0xac).chain(0xae..=0xbf).chain(0xc2..=0xf4);
    visible.chain(0x100..=0x143).filter_map(char::from_u32).map(String::from)
}

/// The library reads a Unigram score as its digits divided by a power of ten, which may be off by
/// one bit and so break a tie differently. Every class of `transformers` but the generic one reads
/// scores exactly, so for those they are spelled in a way that the division gets right.
pub fn to_text(file: &Json, config: &Json) -> crate::Result<String> {
    let class = config["tokenizer_class"].as_str().unwrap_or_default();
    if ["PreTrainedTokenizerFast", "TokenizersBackend"].contains(&class) {
        return Ok(file.to_string());
    }
    let mut text = Vec::new();
    file.serialize(&mut Serializer::with_formatter(&mut text, ExactScores))?;
    Ok(String::from_utf8(text)?)
}

struct ExactScores;

impl Formatter for ExactScores {
    fn write_f64<W: io::Write + ?Sized>(&mut self, out: &mut W, score: f64) -> io::Result<()> {
        for power in 0..=19 {
            let scale = 10u64.pow(power) as f64;
            let digits = (score * scale).round();
            if digits.abs() < 1e19 && digits / scale == score {
                return write!(out, "{digits:.0}e-{power}");
            }
        }
        write!(out, "{score:?}")
    }
}
