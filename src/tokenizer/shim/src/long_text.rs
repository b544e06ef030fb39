//! Tokenizes a long text in memory that is asked for first, and freed afterwards.
//!
//! The library's own entry points keep their buffers for ever, at the size of the longest word so
//! far, which for DNA or unpunctuated Chinese is the whole prompt. So this calls its stages itself.

use tokenizers::pipeline::{
    Model, PipelineToken, PipelineTokenizer, PreTokenizer, PreTokenizerScratch, Segment,
    SpecialSegmentIterator, normalize_all,
};

use crate::{Result, Sink};

/// The memory for each byte of the text, and for each byte of its longest word.
const TEXT_FACTOR: usize = 20;
const WORD_FACTOR: usize = 48;

pub fn encode_long(
    tokenizer: &PipelineTokenizer,
    text: &str,
    sink: &Sink,
    out: &mut Vec<PipelineToken>,
) -> Result<()> {
    let _for_text = sink.borrow_memory(TEXT_FACTOR * text.len())?;
    let (added, model) = (tokenizer.get_added_vocabulary(), tokenizer.get_model());
    let mut for_words = Vec::new();
    let mut longest = 0;
    let (mut splitter, mut merger) = (PreTokenizerScratch::default(), model.init_scratch());
    let mut words = Vec::new();
    for segment in SpecialSegmentIterator::new(text, added, false, false) {
        let normalized = match segment {
            Segment::SpecialToken(id) => {
                out.push(id.into());
                continue;
            }
            Segment::Text { text, input_offset } => {
                normalize_all(tokenizer.get_normalizers(), text, input_offset)?
            }
        };
        for segment in SpecialSegmentIterator::new(&normalized, added, true, false) {
            match segment {
                Segment::SpecialToken(id) => out.push(id.into()),
                Segment::Text { text, .. } => {
                    words.clear();
                    tokenizer.get_pre_tokenizer().pre_tokenize(text, &mut splitter, &mut words)?;
                    let word = words.iter().map(|word| word.range().len()).max().unwrap_or(0);
                    if word > longest {
                        for_words.push(sink.borrow_memory(WORD_FACTOR * (word - longest))?);
                        longest = word;
                    }
                    model.tokenize_spans(text, &words, &mut merger, out)?;
                }
            }
        }
    }
    Ok(())
}
