//! Rewrites a template so that it can skip the messages that an earlier turn has rendered.
//!
//! A loop of the top level whose inputs are known becomes a loop over groups of its items. See
//! `groups.rs` for the objects that the new source uses.

use std::ops::Range;

use minijinja::machinery::ast::{BinOpKind, Expr, ForLoop, Spanned, Stmt};
use minijinja::machinery::{Span, Token, parse, tokenize};
use minijinja::syntax::SyntaxConfig;

use crate::loop_inputs::{LoopInputs, has_call, inputs_of};

/// The new source, and the inputs of each rewritten loop by its number. None if there is no such loop.
pub fn resumable(source: &str, syntax: &SyntaxConfig) -> Option<(String, Vec<LoopInputs>)> {
    let template = parse(source, "", syntax.clone()).ok()?;
    let tokens: Vec<_> = tokenize(source, false, syntax.clone()).map_while(Result::ok).collect();
    let mut top_level = Vec::new();
    flatten(std::slice::from_ref(&template), &mut top_level);
    let macros: Vec<_> = top_level
        .iter()
        .filter_map(|each| if let Stmt::Macro(node) = each { Some(&**node) } else { None })
        .collect();
    let reassigned: Vec<_> = tokens
        .windows(2)
        .filter_map(|pair| match pair {
            [(Token::Ident("set"), _), (Token::Ident(name), _)] => Some(*name),
            _ => None,
        })
        .collect();

    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut loops = Vec::new();
    for statement in top_level {
        let Stmt::ForLoop(each) = statement else { continue };
        let Expr::Var(target) = &each.target else { continue };
        let place = Place::of(each, &tokens)?;
        let after_head = place.head_end..place.head_end;
        if let Some(guard) = guard_of(each, target.id) {
            edits.push((after_head, format!(" %}}{{% if not {guard} %}}{{% break %}}{{% endif ")));
        } else if let Some(inputs) = inputs_of(each, &macros, &reassigned) {
            edits.push((place.target, format!("_group_ in _groups_({}, ", loops.len())));
            let opening = format!(
                ") %}}{{% if _group_.is_new() %}}{{% for _loop_, {} in _group_.items() ",
                target.id
            );
            edits.push((after_head, opening));
            edits.extend(inputs.loop_offsets.iter().map(|&at| (at..at + 4, "_loop_".into())));
            edits.push((place.end..place.end, closing(&inputs)));
            loops.push(inputs);
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut out = source.to_string();
    for (range, text) in edits.into_iter().rev() {
        out.replace_range(range, &text);
    }
    (!loops.is_empty()).then_some((out, loops))
}

/// The statements that print straight to the output, and run at most once.
fn flatten<'a>(statements: &'a [Stmt<'a>], out: &mut Vec<&'a Stmt<'a>>) {
    for statement in statements {
        match statement {
            Stmt::Template(node) => flatten(&node.children, out),
            Stmt::IfCond(node) => {
                flatten(&node.true_body, out);
                flatten(&node.false_body, out);
            }
            _ => out.push(statement),
        }
    }
}

/// Offsets in the source. All lie inside tags, so an edit there leaves the trimming of space alone.
struct Place {
    /// The loop's variable and the `in` after it.
    target: Range<usize>,
    head_end: usize,
    /// After `endfor`.
    end: usize,
}

impl Place {
    fn of(each: &Spanned<ForLoop>, tokens: &[(Token, Span)]) -> Option<Self> {
        let start = each.target.span().start_offset;
        let head = &tokens[tokens.iter().position(|(_, span)| span.start_offset == start)?..];
        let last = head.windows(2).find(|pair| matches!(pair[1].0, Token::BlockEnd))?;
        Some(Self {
            target: start as usize..head[1].1.end_offset as usize,
            head_end: last[0].1.end_offset as usize,
            end: each.span().end_offset as usize,
        })
    }
}

/// A skipped group must leave the namespaces as it did when it ran.
fn closing(inputs: &LoopInputs) -> String {
    let mut text = String::from(" %}{% do _group_.end() %}{% else %}");
    for (number, path) in inputs.state.iter().enumerate() {
        let (name, attribute) = (&path.variable, &path.keys[0]);
        text += &format!("{{% if {name} is defined %}}");
        text += &format!("{{% set {name}.{attribute} = _group_.state({number}) %}}{{% endif %}}");
    }
    text + "{% endif %}{% endfor "
}

/// Templates search with `{% if ns.searching and ... %}` as a loop's only effect. Such a loop can
/// end once that attribute is false, since nothing else could make it true again.
fn guard_of(each: &ForLoop, target: &str) -> Option<String> {
    let (Stmt::IfCond(test), before) = each.body.split_last()? else { return None };
    let mut first = &test.expr;
    while let Expr::BinOp(node) = first
        && matches!(node.op, BinOpKind::ScAnd)
    {
        first = &node.left;
    }
    let Expr::GetAttr(guard) = first else { return None };
    let Expr::Var(owner) = &guard.expr else { return None };
    let sets_local = |statement: &Stmt| {
        matches!(statement, Stmt::Set(set)
            if matches!(&set.target, Expr::Var(name) if name.id != owner.id) && !has_call(&set.expr))
    };
    let is_search = test.false_body.is_empty()
        && each.else_body.is_empty()
        && !["loop", target].contains(&owner.id)
        && before.iter().all(sets_local);
    is_search.then(|| format!("{}.{}", owner.id, guard.name))
}
