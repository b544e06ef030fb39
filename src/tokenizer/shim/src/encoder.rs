//! Text to ids, tokenizing only the pieces that have not been seen before.
//!
//! A tokenizer splits at its added tokens before anything else, so a piece that starts with one has
//! the same ids alone as within the whole text. Chat templates put one between any two messages.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value as Json;
use tokenizers::pipeline::{
    EncodeOptions, Override, PipelinePatternMatcher, PipelineToken, PipelineTokenizer,
};

use crate::cache::{Cache, Memo};
use crate::groups::{Mark, Stretch};
use crate::long_text::encode_long;
use crate::template::Rendered;
use crate::vocabulary::{
    add_configured_tokens, add_missing_bytes, split_as_the_class_does, to_text,
};
use crate::{MAX_SHORT_BYTES, Prompt, Result, Sink};

/// A shorter piece is cheaper to tokenize than to look up, so it is joined to the next.
const MIN_PIECE_BYTES: usize = 128;

const MIN_LONG_BYTES: usize = 64 << 10;

pub struct Encoder {
    tokenizer: PipelineTokenizer,
    /// False if an added token must stand alone as a word: its match depends on its neighbours.
    generates: bool,
    /// The added tokens at which a text splits whatever comes before it.
    firm_tokens: HashSet<String>,
    /// As tokenizer.json lists them.
    pub added_tokens: Json,
    /// This id and those above it are not the model's.
    first_missing_byte: Option<u32>,
    /// What `add_special_tokens` puts around a text.
    opening: Vec<u32>,
    closing: Vec<u32>,
    pieces: Memo,
}

impl Encoder {
    pub fn new(mut file: Json, config: &Json, model: &Json, cache: &Arc<Cache>) -> Result<Self> {
        let added_tokens = file["added_tokens"].clone();
        split_as_the_class_does(&mut file, config, model);
        add_configured_tokens(&mut file, config);
        let mut added = file["added_tokens"].as_array().into_iter().flatten();
        let generates = !added.any(|token| token["single_word"] == true);
        let firm_tokens = firm_tokens(&file["added_tokens"]);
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
            generates,
            firm_tokens,
            added_tokens,
            first_missing_byte,
            opening: PipelineToken::cast_slice(&wrapped[..start]).to_vec(),
            closing: PipelineToken::cast_slice(&wrapped[start + bare.len()..]).to_vec(),
            pieces: Memo::new(cache),
        })
    }

    /// Passes the ids to the sink in runs, and returns how many bytes had to be tokenized.
    pub fn encode(&self, rendered: Rendered, prompt: &Prompt, sink: &Sink) -> Result<usize> {
        if prompt.add_special_tokens {
            sink.ids(&self.opening);
        }
        let Rendered { text, marks } = rendered;
        // Of a short chat only the start is kept, which may be a system prompt that others share.
        let is_short = marks.is_empty() && text.len() <= MAX_SHORT_BYTES;
        let pieces_to_keep =
            if is_short { usize::from(prompt.message_count > 1) } else { usize::MAX };
        let mut run = Run { encoder: self, sink, pieces_to_keep, new_bytes: 0 };
        // What follows the last place at which the text is known to split.
        let mut pending = String::new();
        let mut done = 0;
        for mark in marks {
            let (range, stretch) = match mark {
                Mark::Skipped { at, stretch } => (at..at, stretch),
                Mark::New { text: range, loops, key, state } => {
                    let stretch = Arc::new(Stretch { state, ..run.stretch(&text[range.clone()])? });
                    loops.stretches.keep_stretch(key, stretch.clone());
                    (range, stretch)
                }
            };
            pending.extend([&text[done..range.start], &stretch.head]);
            done = range.end;
            if !stretch.ids.is_empty() {
                run.pieces(&pending, |ids| sink.ids(ids))?;
                sink.ids(&stretch.ids);
                pending.clone_from(&stretch.tail);
            }
        }
        let rest = if done == 0 && pending.is_empty() { text } else { pending + &text[done..] };
        run.pieces(&rest, |ids| sink.ids(ids))?;
        if prompt.add_special_tokens {
            sink.ids(&self.closing);
        }
        Ok(run.new_bytes)
    }

    /// Where each added token lies. Nowhere if the text cannot be split.
    fn added_in(&self, text: &str, mut from: usize) -> impl Iterator<Item = (usize, usize)> {
        let added = self.tokenizer.get_added_vocabulary();
        std::iter::from_fn(move || {
            let next =
                self.generates.then(|| added.extract_next(text.as_bytes(), from, false, false));
            let (place, _) = next??;
            from = place.1;
            Some(place)
        })
    }
}

/// The encoding of one prompt.
struct Run<'a> {
    encoder: &'a Encoder,
    sink: &'a Sink,
    pieces_to_keep: usize,
    new_bytes: usize,
}

impl Run<'_> {
    fn pieces(&mut self, text: &str, mut emit: impl FnMut(&[u32])) -> Result<()> {
        let encoder = self.encoder;
        let mut start = 0;
        while start < text.len() {
            let mut starts = encoder.added_in(text, start).map(|(first, _)| first);
            let end = starts.find(|first| first - start >= MIN_PIECE_BYTES).unwrap_or(text.len());
            let piece = &text[start..end];
            if self.pieces_to_keep > 0 {
                self.pieces_to_keep -= 1;
                let compute = || Ok(PipelineToken::cast_slice(&self.new_piece(piece)?).into());
                emit(&encoder.pieces.ids(piece.as_bytes(), compute)?);
            } else {
                emit(PipelineToken::cast_slice(&self.new_piece(piece)?));
            }
            start = end;
        }
        Ok(())
    }

    fn new_piece(&mut self, piece: &str) -> Result<Vec<PipelineToken>> {
        let Encoder { tokenizer, first_missing_byte, .. } = self.encoder;
        self.sink.take_new_bytes(piece.len())?;
        self.new_bytes += piece.len();
        let ids = if piece.len() < MIN_LONG_BYTES {
            ids_of(tokenizer, piece, false)?
        } else {
            let mut tokens = Vec::new();
            encode_long(tokenizer, piece, self.sink, &mut tokens)?;
            tokens
        };
        if first_missing_byte
            .is_some_and(|first| ids.iter().map(|token| token.id()).max() >= Some(first))
        {
            return Err("the text has a byte that the vocabulary lacks".into());
        }
        Ok(ids)
    }

    /// Tokenizes what lies between the first firm token and the last.
    fn stretch(&mut self, text: &str) -> Result<Stretch> {
        let encoder = self.encoder;
        let is_firm =
            |&(first, last): &_| encoder.firm_tokens.contains(text[first..last].trim_end());
        let mut splits = encoder.added_in(text, 0).filter(is_firm).map(|(first, _)| first);
        let (first, last) = splits.next().zip(splits.last()).unwrap_or((text.len(), text.len()));
        let mut ids = Vec::new();
        self.pieces(&text[first..last], |run| ids.extend(run))?;
        ids.shrink_to_fit();
        Ok(Stretch {
            head: text[..first].into(),
            ids,
            tail: text[last..].into(),
            state: Vec::new(),
        })
    }
}

/// Those that no match of an added token can overlap from the left.
fn firm_tokens(added: &Json) -> HashSet<String> {
    let added = added.as_array().map_or(&[][..], Vec::as_slice);
    if added.iter().any(|token| token["lstrip"] == true) {
        return HashSet::new();
    }
    let texts = || added.iter().filter_map(|token| token["content"].as_str());
    let ends: BTreeSet<&[u8]> =
        texts().flat_map(|text| (1..text.len()).map(|at| &text.as_bytes()[at..])).collect();
    let is_firm = |text: &&str| {
        let bytes = text.as_bytes();
        text.trim() == *text
            && !(1..=bytes.len()).any(|length| ends.contains(&bytes[..length]))
            && !ends.range(bytes..).next().is_some_and(|end| end.starts_with(bytes))
    };
    texts().filter(is_firm).map(String::from).collect()
}

fn ids_of(
    tokenizer: &PipelineTokenizer,
    text: &str,
    add_special_tokens: bool,
) -> Result<Vec<PipelineToken>> {
    let options = EncodeOptions {
        add_special_tokens,
        encode_special_tokens: false,
        padding: Override::Off,
        truncation: Override::Off,
    };
    let mut tokens = Vec::with_capacity(text.len() / 2);
    tokenizer.encode_into(text, &options, &mut tokens)?;
    Ok(tokens)
}
