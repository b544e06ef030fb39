//! Rewrites of a template's source that leave its output the same.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

/// Jinja reads every line ending as "\n". A `generation` block only marks text for training.
pub fn plain_jinja(source: &str) -> String {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let tags = source.split("{%").map(|tag| {
        let inside = tag.split("%}").next().unwrap_or_default();
        match inside.trim_matches(['-', '+', ' ', '\n']) {
            "generation" | "endgeneration" => tag.replacen("generation", "with", 1),
            _ => tag.to_string(),
        }
    });
    tags.collect::<Vec<_>>().join("{%")
}

/// Turns `{{ 'a' + b }}` into `{{ 'a' }}{{ b }}`. Each `+` would copy a whole message, and that is
/// most of what a long chat costs to render.
pub fn print_without_joining(source: &str, syntax: &SyntaxConfig) -> String {
    let tokens: Vec<_> = tokenize(source, false, syntax.clone()).map_while(Result::ok).collect();
    let mut out = String::new();
    let mut copied = 0;
    for tail in tokens.split(|(token, _)| matches!(token, Token::VariableStart)).skip(1) {
        let mut depth = 0;
        let outermost = tail.iter().take_while(|(token, _)| !matches!(token, Token::VariableEnd));
        let outermost: Vec<_> = outermost
            .filter(|(token, _)| {
                match token {
                    Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
                    Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
                    _ => {}
                }
                depth == 0
            })
            .collect();
        let terms = || outermost.split(|(token, _)| matches!(token, Token::Plus));
        // One term that is a string makes all of them strings, or the sum an error.
        let has_string =
            terms().any(|term| matches!(term, [(Token::Str(_) | Token::String(_), _)]));
        if has_string
            && terms().all(|term| !term.is_empty() && term.iter().all(|t| binds_tightly(&t.0)))
        {
            for (_, plus) in outermost.iter().filter(|(token, _)| matches!(token, Token::Plus)) {
                out += &source[copied..plus.start_offset as usize];
                out += " }}{{ ";
                copied = plus.end_offset as usize;
            }
        }
    }
    out + &source[copied..]
}

/// Whether a token is sure to belong to one operand of `+`.
fn binds_tightly(token: &Token) -> bool {
    use Token::{BracketClose, Dot, Ident, ParenClose, Pipe, Str, String};
    match token {
        Ident(word) => !["if", "else", "and", "or", "not", "in", "is"].contains(word),
        other => matches!(other, Str(_) | String(_) | Dot | Pipe | ParenClose | BracketClose),
    }
}
