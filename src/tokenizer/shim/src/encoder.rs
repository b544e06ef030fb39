//! Text to ids, tokenizing only the pieces that have not been seen before.
//!
//! A tokenizer splits at its added tokens before anything else, so a piece that starts with one has
//! the same ids alone as within the whole text. Chat templates put one between any two messages.

use std::sync::Arc;

use serde_json::Value as Json;
use tokenizers::pipeline::{EncodeOptions, Override, PipelinePatternMatcher, PipelineTokenizer};

use crate::Result;
use crate::cache::{Cache, Memo};
use crate::vocabulary::{
    add_configured_tokens, add_missing_bytes, split_as_the_class_does, to_text,
};

/// A shorter piece is cheaper to tokenize than to look up, so it is joined to the next.
const MIN_PIECE_BYTES: usize = 128;

pub struct Encoder {
    tokenizer: PipelineTokenizer,
    /// False if an added token must stand alone as a word: its match depends on its neighbours.
    splittable: bool,
    /// This id and those above it are not the model's.
    first_missing_byte: Option<u32>,
    /// What `add_special_tokens` puts around a text.
    opening: Vec<u32>,
    closing: Vec<u32>,
    pieces: Memo,
}

impl Encoder {
    pub fn new(mut file: Json, config: &Json, model: &Json, cache: &Arc<Cache>) -> Result<Self> {
        split_as_the_class_does(&mut file, config, model);
        add_configured_tokens(&mut file, config);
        let mut added = file["added_tokens"].as_array().into_iter().flatten();
        let splittable = !added.any(|token| token["single_word"] == true);
        let first_missing_byte = add_missing_bytes(&mut file);
        tokenizers::canonicalize_value(&mut file)?;
        let canonical = to_text(&file, config)?;
        drop(file);
        let tokenizer = tokenizers::from_json(&canonical)?;

        let (bare, wrapped) = (ids_of(&tokenizer, "a", false)?, ids_of(&tokenizer, "a", true)?);
        let start = (0..=wrapped.len())
            .find(|&start| wrapped[start..].starts_with(&bare))
            .ok_or("the post-processor changes the text's own tokens")?;
        Ok(Self {
            tokenizer,
            splittable,
            first_missing_byte,
            opening: wrapped[..start].to_vec(),
            closing: wrapped[start + bare.len()..].to_vec(),
            pieces: Memo::new(cache),
        })
    }

    /// Passes the ids to `emit` in runs, and returns how many bytes had to be tokenized.
    pub fn encode(&self, text: &str, add_special: bool, emit: impl Fn(&[u32])) -> Result<usize> {
        if add_special {
            emit(&self.opening);
        }
        let mut new_bytes = 0;
        let mut start = 0;
        while start < text.len() {
            let piece = &text[start..self.piece_end(text, start)];
            emit(&self.pieces.ids(piece.as_bytes(), || {
                new_bytes += piece.len();
                let ids = ids_of(&self.tokenizer, piece, false)?;
                if self.first_missing_byte.is_some_and(|first| ids.iter().any(|&id| id >= first)) {
                    return Err("the text has a byte that the vocabulary lacks".into());
                }
                Ok(ids)
            })?);
            start += piece.len();
        }
        if add_special {
            emit(&self.closing);
        }
        Ok(new_bytes)
    }

    fn piece_end(&self, text: &str, start: usize) -> usize {
        let added = self.tokenizer.get_added_vocabulary();
        let mut from = start;
        while self.splittable
            && let Some(((first, last), _)) =
                added.extract_next(text.as_bytes(), from, false, false)
        {
            if first - start >= MIN_PIECE_BYTES {
                return first;
            }
            from = last;
        }
        text.len()
    }
}

fn ids_of(
    tokenizer: &PipelineTokenizer,
    text: &str,
    add_special_tokens: bool,
) -> Result<Arc<[u32]>> {
    let options = EncodeOptions {
        add_special_tokens,
        encode_special_tokens: false,
        padding: Override::Off,
        truncation: Override::Off,
    };
    let mut tokens = Vec::with_capacity(text.len() / 3);
    tokenizer.encode_into(text, &options, &mut tokens)?;
    Ok(tokens.iter().map(|token| token.id()).collect())
}
